"""The manual's site in a real browser, opened from its folder with no network."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import LAPTOP, PHONE, QUIET
from tests.support.commands import CHECKOUT

pytestmark = pytest.mark.outside


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def page(site, program):
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page = browser.new_page(offline=True, viewport=LAPTOP)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(site.as_uri()) or faults.append(request.url))
        yield page
    assert faults == []


def test_search_finds_the_page_of_a_short_word(site, page):
    page.goto((site / "how-to/paper.html").as_uri())
    for word, found in {"inf": "/composition.html", "csv": "/how-to/own-pairs.html", "rho": "/roles.html"}.items():
        page.locator(".md-search__input").fill("")
        page.locator(".md-search__input").press_sequentially(word)
        first = page.locator(".md-search-result__link").first
        expect(first).to_have_attribute("href", re.compile(re.escape(site.as_uri() + found)), timeout=30_000)


def test_formulas_fit_a_phone(site, page):
    page.set_viewport_size(PHONE)
    files = [file for file in site.rglob("*.html") if 'class="language-text' in file.read_text("utf-8")]
    assert site / "composition.html" in files
    for file in files:
        page.goto(file.as_uri())
        too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.textContent)"
        assert page.eval_on_selector_all("html, .language-text code", too_wide) == [], file.name


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md"])
def test_links_into_the_manual_lead_somewhere(site, name):
    links = re.findall(r"\]\(docs/([^)#]+)\.md(?:#([^)]+))?\)", (CHECKOUT / name).read_text("utf-8"))
    assert links
    for target, anchor in links:
        built = Path(site, f"{target}.html").read_text("utf-8")
        assert not anchor or f'id="{anchor}"' in built, (target, anchor)
