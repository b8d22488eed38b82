import io
import json
import re
from base64 import b64encode

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from playwright.sync_api import expect
from typer.testing import CliRunner

from benchmarks.serving import KEY
from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect.cli import app
from tcdetect.fields.synthetic import DEMO_STORMS, DrawnStorm, synthetic_field
from tcdetect.grades import GRADE_NAMES
from tcdetect.plots.palette import GRADE_LABELS, RAMPS

DETECT = "**/v1/detect?*"
MARKUP = "<img src=x onerror=alert(1)>"
FILE_TO_DROP = """text => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt())], "field.nc"));
    return transfer;
}"""
PHONE = {"viewport": {"width": 360, "height": 720}, "has_touch": True, "is_mobile": True}


def upload(page, content=b"any", name="field.nc"):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def drawn(page):
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
    return page


def small_field(lat=15, lon=140, storms=True):
    box = (lat - 7, lat + 7, lon - 8, lon + 8)
    in_season = "2000-09-01" if lat > 0 else "2000-02-01"
    return synthetic_field(
        [DrawnStorm(lat, lon)] * storms, south_north_west_east=box, steps=2, start=in_season
    )


def as_file(field):
    return bytes(field.to_netcdf(engine="netcdf4"))


def place_at(page, across=0.5):
    """What the page says lies under the mouse, as (lat, lon)."""
    box = page.locator("#map").bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + box["height"] / 2)
    angles = re.findall(r"([\d.]+)°(\w?)", page.inner_text("#pointer"))
    return tuple(float(size) * (-1 if side in ("S", "W") else 1) for size, side in angles)


def span(page):
    return (place_at(page, 0.75)[1] - place_at(page, 0.25)[1]) % 360


@pytest.fixture(scope="module")
def answer(service, demo_file):
    """The service's answer for the demo field, which most tests replay."""
    return service.detect(demo_file, format="json", layers=True).raise_for_status().json()


@pytest.fixture
def open_result(open_page, answer):
    def open_result(**device):
        page = open_page(**device)
        page.route(DETECT, lambda route: route.fulfill(json=answer))
        upload(page)
        return drawn(page)

    return open_result


def test_the_sample_is_scored_by_keyboard_after_asking_for_the_key(open_page):
    page = open_page(signed_in=False)
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    for key, reason in (("wrong", "needs an API key"), (KEY, "not accepted")):
        expect(page.locator("#key-reason")).to_contain_text(reason)
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(f"{key}\n")

    expect(page.locator("#summary")).to_have_text("2000-09-01 00:00 UTC · 2 cyclones")
    expect(page.locator("#summary")).to_be_focused()
    expect(page.get_by_text("Synthetic, not real weather")).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Scored the sample: 2000-09-01 00:00 UTC · 2 cyclones")
    expect(page.get_by_label("Key to the map")).to_contain_text(GRADE_LABELS[-1])
    assert sum("v1/detect" in url for url in urls) == 1
    assert not any(KEY in url for url in urls)
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_a_dropped_file_across_the_date_line_is_drawn_where_its_storm_is(open_page):
    page = open_page()
    content = as_file(small_field(-15, 181).isel(time=[0]))
    files = page.evaluate_handle(FILE_TO_DROP, b64encode(content).decode())
    page.dispatch_event("body", "drop", {"dataTransfer": files})
    expect(page.locator("#cyclones tr")).to_have_text([re.compile(r"°S 17\d\.\d°W")])
    expect(page.locator("#timeline")).to_be_hidden()
    expect(page.locator("#synthetic")).to_be_hidden()

    page.select_option("#layer", "")
    page.get_by_label("Show storm 1 on the map").click()
    assert place_at(drawn(page)) == pytest.approx((-15, -179), abs=0.8)
    picture = Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("L")
    # Just outside the ring lies the storm's cold, bright cloud.
    assert picture.getpixel((picture.width // 2 - 24, picture.height // 2 + 12)) > 200


def test_stepping_through_time_changes_the_table_and_the_picture(open_result, answer):
    page = open_result()
    first = page.locator("#map").screenshot()
    page.get_by_role("slider").press("End")
    expect(page.locator("#summary")).to_contain_text("18:00 UTC")
    last = [
        row for row in answer["detections"] if (row["time"], row["stage"]) == (answer["times"][-1], "cyclone")
    ]
    shown = [
        float(text.split("°")[0]) for text in page.locator("#cyclones td:nth-child(2)").all_inner_texts()
    ]
    assert sorted(shown) == pytest.approx(sorted(row["lat"] for row in last), abs=0.051)
    assert drawn(page).locator("#map").screenshot() != first

    page.get_by_label("Earlier time").click()
    expect(page.locator("#step-count")).to_have_text("3 / 4")
    page.get_by_role("button", name="Play").click()
    with_next_frame = page.locator("#step-count").filter(has_not_text="3 / 4")
    expect(with_next_frame).to_be_visible()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_a_storm_keeps_its_number_selection_and_focus(open_page, answer):
    # The storms take turns to come first, and the selected one is missed at one time.
    rows = sorted(zip(answer["systems"], answer["detections"], strict=True), key=lambda pair: pair[1]["time"])
    rows = [pair for pair in rows if (pair[0], pair[1]["time"]) != (2, answer["times"][2])]
    rows.sort(key=lambda pair: (pair[1]["time"], pair[0] * (-1) ** answer["times"].index(pair[1]["time"])))
    systems, detections = zip(*rows, strict=True)
    page = open_page()
    page.clock.install()
    page.route(
        DETECT, lambda route: route.fulfill(json=answer | {"systems": systems, "detections": detections})
    )
    upload(page)
    page.get_by_role("button", name="Play").click()
    button, chosen = page.get_by_label("Show storm 2 on the map"), page.locator("tr[aria-current=true]")
    button.click(delay=500)
    seen = set()
    while len(seen) < 4:
        page.clock.run_for(400)
        seen.add(chosen.inner_text())
        assert button.evaluate("button => button === document.activeElement")
    lons = [float(lon) for text in seen for lon in re.findall(r"([\d.]+)°E", text)]
    assert len(lons) == 3 and max(lons) - min(lons) < 5 and any("not seen" in text for text in seen)
    page.select_option("#layer", "probability")
    expect(chosen.get_by_role("button")).to_have_text("2")
    expect(page.get_by_role("region", name="Storm 2")).to_be_visible()


@pytest.mark.parametrize(("lat", "lon"), [(15, 80), (-20, 35), (20, -75), (-17, 179)])
def test_every_part_of_the_globe_has_its_coasts(open_page, answer, lat, lon):
    edges = {"south": lat - 3, "north": lat + 3, "west": lon - 3, "east": lon + 3}
    layers = [{name: layer | edges for name, layer in step.items()} for step in answer["layers"]]
    page = open_page()
    page.route(DETECT, lambda route: route.fulfill(json=answer | {"layers": layers}))
    upload(page)
    page.select_option("#layer", "")
    picture = np.array(Image.open(io.BytesIO(drawn(page).locator("#map").screenshot())).convert("RGB"), int)
    # Nothing else there is redder than it is blue.
    assert (picture[..., 0] - picture[..., 2] > 30).sum() > 100


def test_the_map_pans_and_zooms_by_keyboard_and_mouse(open_result):
    page = open_result()
    start, whole = place_at(page), span(page)
    assert start == pytest.approx((18, 135), abs=0.2)
    page.press("#map", "+")
    assert span(page) == pytest.approx(whole / 1.5, abs=0.3)
    page.press("#map", "ArrowRight")
    assert place_at(page)[1] > start[1] + 1
    page.press("#map", "0")
    assert place_at(page) == start

    grabbed = place_at(page, 0.25)
    page.mouse.down()
    place_at(page, 0.5)
    page.mouse.up()
    assert place_at(page) == pytest.approx(grabbed, abs=0.2)


def test_a_phone_shows_everything_without_sideways_scrolling_and_pinches(open_result):
    page = open_result(**PHONE)
    page.select_option("#layer", label=RAMPS["probability"].label)
    page.get_by_role("button", name="Options").tap()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert min(b.bounding_box()["height"] for b in page.locator("button:visible").all()) >= 36

    page.locator("#map").scroll_into_view_if_needed()
    whole, box = span(page), page.locator("#map").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    touch = page.context.new_cdp_session(page)
    for kind, offsets in (("touchStart", (-30, 30)), ("touchMove", (-60, 60)), ("touchEnd", ())):
        fingers = [{"x": x + offset, "y": y} for offset in offsets]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert span(page) == pytest.approx(whole / 2, rel=0.05)

    page.get_by_label("Show storm 1 on the map").tap()
    assert any(place_at(page) == pytest.approx(storm[:2], abs=0.8) for storm in DEMO_STORMS)
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.locator("#summary")).to_be_in_viewport(ratio=1)


def test_downloads_hold_the_answer(open_result, answer):
    page = open_result()
    saved = {}
    for name in ("Maps", "Detections", "Tracks"):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        saved[download.value.suggested_filename] = download.value.path()
    for name in ("detections", "tracks"):
        table = pd.read_csv(saved[f"field-{name}.csv"])
        meanings = table.pop("grade_meaning").str.removeprefix("10-minute wind ").str.replace(" ", "_")
        assert meanings.tolist() == [GRADE_NAMES[grade] for grade in table["grade"]]
        assert table.to_dict("records") == answer[name] != []
    assert xr.load_dataset(saved["field-maps.nc"], engine="netcdf4")["detected"].max() == 2


def test_members_are_chosen_and_names_from_a_file_stay_text(open_page):
    stormy = small_field().isel(time=[0])
    field = xr.concat(
        [stormy, small_field(storms=False).isel(time=[0])], pd.Index(["=1+1,x", MARKUP], name="member")
    )
    page = open_page()
    upload(page, as_file(field), f"{MARKUP}.nc")
    expect(page.locator("#summary")).to_contain_text("1 cyclone")
    page.get_by_label("Member").select_option(MARKUP)
    expect(page.get_by_text("None found at this time.")).to_be_visible()
    expect(page.locator("#source")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    with page.expect_download() as download:
        page.get_by_role("button", name="Detections").click()
    assert set(pd.read_csv(download.value.path())["member"]) == {"'=1+1,x"}


def test_a_refused_file_says_why_and_options_put_it_right(open_page):
    page = open_page()
    field = small_field().isel(time=0, drop=True).drop_attrs(deep=False)
    upload(page, b"not a field")
    expect(page.get_by_role("alert")).to_contain_text("expected NetCDF")
    expect(page.get_by_role("button", name="Try again")).to_be_hidden()

    upload(page, as_file(field.rename("mystery")))
    expect(page.get_by_role("alert")).to_contain_text("mystery")
    page.get_by_label("Variable").fill("mystery")
    page.get_by_label("Units").fill("W m-2")
    page.keyboard.press("Enter")
    expect(page.locator("#summary")).to_have_text("1 cyclone")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_options_do_not_outlive_their_file_and_an_override_is_shown(open_page):
    page = open_page()
    field = small_field().isel(time=[0])
    in_kelvin = as_file((field * 0.4 + 185).rename("Tb").drop_attrs(deep=False).assign_attrs(units="K"))
    page.get_by_role("button", name="Options").click()
    page.get_by_label("Units").fill("W m-2")
    upload(page, in_kelvin, "first.nc")
    expect(page.locator("#source")).to_contain_text("Tb in W m-2")
    expect(page.get_by_label("Warnings")).to_contain_text("W m-2")
    with page.expect_download() as download:
        page.get_by_role("button", name="Maps").click()
    assert xr.load_dataset(download.value.path(), engine="netcdf4").attrs["input"] == "first.nc"

    upload(page, in_kelvin, "second.nc")
    expect(page.locator("#source")).to_contain_text("second.nc · Tb in K")
    expect(page.get_by_label("Warnings")).to_be_hidden()

    page.get_by_label("Units").fill("W m-2")
    page.get_by_role("button", name="Options").click()
    upload(page, in_kelvin, "third.nc")
    expect(page.locator("#source")).to_contain_text("third.nc · Tb in K")


def test_a_time_that_was_not_scored_is_not_shown_as_calm(open_page):
    field = small_field()
    field[1] = 0
    page = open_page()
    upload(page, as_file(field))
    expect(page.get_by_label("Warnings")).to_contain_text("only zeros")
    page.get_by_label("Later time").click()
    expect(page.locator("#summary")).to_have_text("2000-09-01 06:00 UTC · not scored")
    expect(page.locator("#no-cyclones")).to_contain_text("Not known")


def test_passing_faults_are_readable_and_can_be_retried(open_page, answer):
    busy = {"status": 429, "headers": {"Retry-After": "7"}, "body": json.dumps({"detail": MARKUP})}
    faults = {
        f"{MARKUP}\nWait 7 s": lambda route: route.fulfill(**busy),
        "answered 502": lambda route: route.fulfill(status=502, body="<h1>nginx</h1>"),
        "not the service's JSON": lambda route: route.fulfill(body="<h1>Sign in</h1>"),
        "connection closed": lambda route: route.abort(),
    }
    replies = iter([*faults.values(), lambda route: route.fulfill(json=answer)])
    page = open_page()
    page.route(DETECT, lambda route: next(replies)(route))
    upload(page)
    for message in faults:
        expect(page.get_by_role("alert")).to_contain_text(message)
        page.get_by_role("button", name="Try again").click()
    expect(page.locator("#summary")).to_contain_text("2 cyclones")


def test_progress_shows_and_cancelling_ends_the_request(open_page):
    page = open_page()
    page.route(DETECT, lambda route: None)
    page.route("**/v1/progress/*", lambda route: route.fulfill(json={"scored": 12, "steps": 54}))
    with page.expect_request(DETECT):
        upload(page)
    expect(page.get_by_role("progressbar", name="field.nc: 12 of 54 frames")).to_be_visible()
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".notice:visible")).to_have_count(0)


def test_the_service_and_the_command_draw_the_same_picture(service, demo_file, tmp_path):
    model, out = save_tiny_bundle(tmp_path / "tiny"), tmp_path / "map.png"
    CliRunner().invoke(app, f"plot {demo_file} --step 2 --model {model} --out {out}", catch_exceptions=False)
    assert service.detect(demo_file, format="png", step=2).content == out.read_bytes()
