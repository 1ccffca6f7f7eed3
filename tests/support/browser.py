"""A real Chromium that can reach only loopback, and the console with sign-in for it to look at."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import debian_program
from tests.support.sign_in import site_on

# axe-core 4.14.1, unchanged from npm. Its licences are beside it.
AXE = Path(__file__).with_name("vendor") / "axe.min.js"
PHONE = {"viewport": {"width": 375, "height": 740}}
PATIENCE_MS = 90_000


@contextmanager
def chromium():
    """While it is open, this thread has an event loop, so `asyncio.run` and `cloudops(...)` do not work."""
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=debian_program("chromium"), args=[loopback_only, "--no-proxy-server"]
        )


class Console:
    def __init__(self, browser, stack, issuer, settings):
        self.stack, self.issuer, self.settings = stack, issuer, settings
        # Uncaught exceptions and breaches of the content security policy, on any page.
        self.script_errors = []
        self._browser, self._serving = browser, ExitStack()
        self.start()

    def start(self):
        self.site = self._serving.enter_context(site_on(self.stack, self.issuer, self.settings))

    def stop(self):
        self._serving.close()

    def open(self, name, path="/", **options):
        """Goes to the page in a new browser, and signs in at the issuer as one of `sign_in.PEOPLE` when sent there."""
        context = self._browser.new_context(base_url=self.site.url, locale="en-GB", **options)
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: self.script_errors.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and self.script_errors.append(said.text))
        page.goto(path)
        page.get_by_placeholder("sub").fill(name)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{self.site.url}/**")
        return page

    def close_pages(self):
        for context in self._browser.contexts:
            context.close()


def check_accessible(page):
    """axe-core finds nothing serious in the light or the dark theme, and the page is no wider than its window."""
    page.wait_for_load_state()
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    for scheme, options in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        report = page.evaluate("options => axe.run({...options, resultTypes: ['violations']})", options)
        assert report["passes"]
        serious = [each for each in report["violations"] if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], scheme
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
