"""Chromium against the desk's site, whose workers a test speaks for."""

import shutil

import pytest

from benchmarks.server_rig import PASSWORD

PATIENCE_MS = 45_000
DESKTOP, PHONE = {"width": 1360, "height": 850}, {"width": 360, "height": 640}


@pytest.fixture(scope="module")
def chromium():
    # Imported here, so that a machine without it can still collect the other tests.
    from playwright.sync_api import sync_playwright

    quiet = ["background-networking", "component-update", "sync", "quic", "gpu"]
    with sync_playwright() as playwright:
        flags = [f"--disable-{feature}" for feature in quiet]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
    return expect


class Tab:
    def __init__(self, context, errors):
        self.context, self.errors, self.page = context, errors, context.new_page()
        self.page.on("pageerror", lambda error: errors.append(str(error)))
        self.editor = self.page.get_by_label("Source code")
        self.result = self.page.get_by_label("Result")
        self.form = self.page.get_by_label("Form of the solution")

    def another(self):
        return Tab(self.context, self.errors)

    def as_phone(self):
        self.page.set_viewport_size(PHONE)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def fill(self, **fields):
        for name, text in fields.items():
            self.page.locator(f"input[name={name}]").fill(text)

    def log_in(self, name="ada"):
        """On the page for it."""
        self.fill(name=name, password=PASSWORD)
        with self.page.expect_navigation():
            self.button("Log in").click()

    def write(self, text):
        """In place of all that the editor holds."""
        self.editor.click()
        self.page.keyboard.press("Control+A")
        self.page.keyboard.insert_text(text)

    def send(self, button="Submit"):
        """Returns once the server has answered."""
        with self.page.expect_response(lambda response: response.request.method == "POST"):
            self.button(button).click()


@pytest.fixture
def stranger(chromium, url):
    context = chromium.new_context(base_url=url, viewport=DESKTOP)
    context.set_default_timeout(PATIENCE_MS)
    tab = Tab(context, errors=[])
    yield tab
    context.close()
    assert tab.errors == []


@pytest.fixture
def ada(desk):
    return desk.person()


@pytest.fixture
def tab(stranger, desk, ada):
    """With ada logged in."""
    cookie = desk.browser("ada").get_cookie("judge_session")
    stranger.context.add_cookies(
        [{"name": cookie.key, "value": cookie.value, "domain": "127.0.0.1", "path": "/"}]
    )
    return stranger
