"""The code on the manual's pages."""

import re

from tests.support.commands import CHECKOUT

PLUGIN_PAGES = ("how-to/composition.md", "plugins.md")


def code_blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text("utf-8"), re.DOTALL)


def plugin_examples(language="python"):
    """The examples of every kind of plug-in."""
    pages = [code_blocks(page, language) for page in PLUGIN_PAGES]
    assert all(pages), f"a page has no {language} block"
    return [block for page in pages for block in page]
