"""The real service on loopback, and headless Chromium."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.serving import KEY, running_service
from benchmarks.tiny_bundle import save_tiny_bundle
from programs import find_program

expect.set_options(timeout=60_000)

LAPTOP = {"viewport": {"width": 1024, "height": 640}}
QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="module")
def browser():
    chromium = find_program(os.environ.get("CHROMIUM", "chromium"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with running_service(
        folder, "--model", save_tiny_bundle(folder / "tiny"), "--workers", 1, "--feeds", folder / "feeds"
    ) as service:
        yield service


@pytest.fixture
def open_page(browser, service):
    """Opens the page. The test fails if a script throws, breaks the policy or asks another host."""
    contexts, faults = [], []

    def watch_request(request):
        if not request.url.startswith((f"{service.url}/", "data:", "blob:")):
            faults.append(request.url)

    def open_page(signed_in=True, **device):
        headers = {"Authorization": f"Bearer {KEY}"} if signed_in else {}
        contexts.append(browser.new_context(extra_http_headers=headers, **(LAPTOP | device)))
        page = contexts[-1].new_page()
        page.on("request", watch_request)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(service.url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
