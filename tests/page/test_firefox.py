"""One run in Firefox. Playwright drives only its own build of that, so this uses WebDriver."""

from shutil import which

import pytest
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By

from benchmarks.serving import KEY, wait_for
from programs import find_program


@pytest.fixture
def firefox(monkeypatch):
    if not (which("geckodriver") or which("micromamba")):
        pytest.skip("geckodriver is not on PATH, nor is micromamba, by which .ci/install-tools gets it")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    options = FirefoxOptions()
    options.binary_location = find_program("firefox-esr")
    options.add_argument("-headless")
    with Firefox(options, FirefoxService(find_program("geckodriver"))) as driver:
        yield driver


def test_a_file_and_a_feed(firefox, service, demo_file):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def wait_until_drawn(summary):
        wait_for(
            lambda: summary in find("#summary").text and find("#map").get_attribute("aria-busy") == "false"
        )

    service.client.post("/v1/feeds/demo", content=demo_file.read_bytes()).raise_for_status()
    firefox.get(service.url)
    find("#file").send_keys(str(demo_file))
    wait_for(find("#key").is_displayed)
    find("#key").send_keys(KEY, Keys.ENTER)
    wait_until_drawn("00:00 UTC · 2 cyclones")
    find("#cyclones tr:nth-child(2) button").click()
    first = find("#map").screenshot_as_png
    find("#time").send_keys(Keys.END)
    wait_until_drawn("18:00 UTC · 2 cyclones")
    assert find("#map").screenshot_as_png != first
    assert find("tr[aria-current=true] button").text == "2"

    find("#watch").click()
    wait_until_drawn("18:00 UTC · 2 active storms")
    assert "Storm 2 new" in find("#events").text
