"""A browser for the tests of the HTML report."""

from itertools import count

import pytest
from views.browser import LAPTOP_PIXELS, PROGRAMS, Page, start


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    with start(request.param) as driver:
        yield Page(driver)


@pytest.fixture
def visit(browser, cli, tmp_path):
    """Open the report of these arguments. Any script error, and any request of the page, fails the test."""
    numbers = count()

    def open_report(*arguments, status=0, link="", command="report"):
        report = tmp_path / f"report{next(numbers)}.html"
        assert cli(command, "--html", report, *arguments).status == status
        browser.open(report.as_uri() + link)
        return browser

    browser.errors.clear()
    browser.resize(*LAPTOP_PIXELS)
    yield open_report
    requests = browser.run(
        "localStorage.clear(); return performance.getEntriesByType('resource').map((e) => e.name)"
    )
    assert (browser.errors, [url for url in requests if not url.startswith(("blob:", "data:"))]) == ([], [])
