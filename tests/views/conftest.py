from contextlib import ExitStack

import pytest
from browser import chromium, visiting


# Playwright holds the thread's event loop while it runs, so it must not outlast a module.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def open_page(browser):
    """Opens a file as a Playwright page. A console error or a request then fails the test."""
    visits = []
    with ExitStack() as stack:

        def open_(path, **options):
            visits.append(stack.enter_context(visiting(browser, path, **options)))
            return visits[-1].page

        yield open_
    assert [error for visit in visits for error in visit.errors] == []
    assert [request for visit in visits for request in visit.requests] == []
