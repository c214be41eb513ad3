"""The code on the manual's pages."""

import re

from tests.support.commands import CHECKOUT

PLUGIN_KINDS = ("composition", "similarity", "embedder", "transform", "parser", "metric")


def code_blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text("utf-8"), re.DOTALL)


def plugin_examples(language="python"):
    """The blocks of the how-to for each kind of plug-in."""
    pages = [code_blocks(f"how-to/{kind}.md", language) for kind in PLUGIN_KINDS]
    assert all(pages), f"a how-to has no {language} block"
    return [block for page in pages for block in page]
