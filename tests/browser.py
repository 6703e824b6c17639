"""Pages in the system's Chromium, with every complaint and network request recorded."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

from shared_data import unavailable

DESKTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        unavailable("Chromium is not on PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("Playwright is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@dataclass
class Visit:
    page: object
    errors: list = field(default_factory=list)
    requests: list = field(default_factory=list)


@contextmanager
def visiting(browser, path, **options):
    """Open a file, offline. `options` are those of Playwright's `new_context`."""
    address = path.resolve().as_uri()
    settings = {**DESKTOP, "reduced_motion": "reduce", "offline": True, **options}
    with browser.new_context(**settings) as context:
        visit = Visit(context.new_page())

        def on_console(message):
            if message.type in ("error", "warning"):
                visit.errors.append(message.text)

        def on_request(request):
            if request.url != address and not request.url.startswith("data:"):
                visit.requests.append(request.url)

        visit.page.set_default_timeout(10_000)
        visit.page.on("console", on_console)
        visit.page.on("pageerror", lambda error: visit.errors.append(str(error)))
        context.on("request", on_request)
        visit.page.goto(address)
        yield visit
