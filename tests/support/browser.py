"""The report in a real browser."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}


@contextmanager
def opened(chromium, file, size=LAPTOP):
    """Fails on any console message, error or dialog, and on any request but for the file itself."""
    address, events = Path(file).absolute().as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(offline=True, viewport=size)
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on(
            "request", lambda request: request.url.startswith((address, "data:", "blob:")) or events.append(request)
        )
        page.goto(address)
        yield page
    assert events == []


def column(page, name):
    """Of the leaderboard, without the small print."""
    return page.evaluate(
        """name => {
            const at = [...board.tHead.rows[0].cells].findIndex(cell => cell.firstChild?.textContent === name);
            return [...board.tBodies[0].rows].map(row => row.cells[at].firstChild?.textContent ?? "");
        }""",
        name,
    )


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return Path(download.value.path()).read_bytes()


def open_everything(page):
    """The folded tables, a system's panel and a pair's."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for at in (1, 2):
        page.locator("#board input").nth(at).check()
    page.locator("#board .link").last.click()


def latex_tables(page):
    """What each button saves. Chromium drops downloads that follow each other as fast as these would."""
    return page.evaluate(
        """() => {
            const texts = [];
            window.download = (name, type, text) => texts.push(text);
            for (const each of document.querySelectorAll(".saving button")) each.textContent == "LaTeX" && each.click();
            return texts;
        }"""
    )
