import re

import numpy as np
from playwright.sync_api import expect

from benchmarks.serving import KEY
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field

STORMS = "**/v1/feeds/*/storms"


def field(lon, steps):
    return synthetic_field(
        [DrawnStorm(15, lon)], south_north_west_east=(6, 24, lon - 12, lon + 10), steps=steps
    )


def post(service, name, olr):
    service.client.post(
        f"/v1/feeds/{name}", content=bytes(olr.to_netcdf(engine="netcdf4"))
    ).raise_for_status()


def test_a_feed_is_followed_and_says_when_it_is_not(open_page, service):
    olr = field(181, 6)
    olr[5, :, :90] = np.nan
    post(service, "pacific", olr[:2])
    post(service, "arabian", field(65, 1))
    page = open_page(signed_in=False)
    page.clock.install()
    page.get_by_role("button", name="Watch a feed").click()
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.locator("#source")).to_contain_text("Feed arabian")
    page.get_by_role("combobox", name="Feed").select_option("pacific")
    expect(page.locator("#summary")).to_have_text("2000-09-01 06:00 UTC · 1 active storm")
    assert page.url.endswith("#feed=pacific")
    row, button = page.locator("#cyclones tr"), page.get_by_label("Show storm 1 on the map")
    expect(row).to_contain_text("unconfirmed")
    button.click()

    post(service, "pacific", olr[2:5])
    page.clock.run_for(10_000)
    expect(page.get_by_role("status")).to_contain_text("Storm 1 confirmed")
    expect(page.locator("#events li")).to_contain_text(["Storm 1 confirmed", "Storm 1 new"])
    expect(page.locator("#facts")).to_contain_text(re.compile(r"MovingW\w* at \d+ km/h"))
    expect(button).to_be_focused()

    post(service, "pacific", olr[5:])
    page.clock.run_for(10_000)
    expect(row).to_contain_text("not seen: no data there")
    expect(page.locator("#summary")).to_contain_text("% of the field scored")

    page.route(STORMS, lambda route: route.abort())
    page.clock.run_for(10_000)
    expect(page.get_by_label("Warnings")).to_contain_text("Not up to date since")
    page.unroute(STORMS)
    page.clock.run_for(10_000)
    expect(page.get_by_label("Warnings")).not_to_contain_text("Not up to date")


def test_a_link_opens_a_feed_with_its_winds_and_flags_and_a_file_replaces_it(open_page, service):
    post(service, "linked", field(140, 3))
    bulletin = service.client.get("/v1/feeds/linked/storms").json()
    (storm,) = bulletin["storms"]
    assert (storm["at_edge"], storm["over_land"]) == (0, 0)
    for point, wind in zip([*storm["track"], storm], (40, 90, 70, 70), strict=True):
        point.update(wind=wind, wind_low=wind - 10, wind_high=wind + 15, at_edge=1, over_land=1)
    bulletin["coverage"][0]["warnings"] = ["<b>bold</b>"]
    page = open_page()
    page.route(STORMS, lambda route: route.fulfill(json=bulletin))
    page.goto(f"{service.url}/#feed=linked")
    expect(page.locator("#cyclones tr")).to_contain_text(
        re.compile(r"at the edge · over land.*70 kt \(60–85\)")
    )
    expect(page.get_by_label("Warnings")).to_have_text("<b>bold</b>")
    page.get_by_label("Show storm 1 on the map").click()
    expect(page.get_by_role("img", name="From 40 kt to 70 kt, with a peak of 90 kt")).to_be_visible()

    page.get_by_role("button", name="Try a sample").click()
    expect(page.locator("#summary")).to_contain_text("2 cyclones")
    expect(page.get_by_text("Latest events")).to_be_hidden()
    assert "#" not in page.url


def test_a_service_without_feeds_says_how_to_keep_them(open_page):
    page = open_page()
    page.route("**/v1/feeds", lambda route: route.fulfill(json={"enabled": False, "feeds": []}))
    page.get_by_role("button", name="Watch a feed").click()
    expect(page.get_by_role("alert")).to_contain_text("--feeds")
