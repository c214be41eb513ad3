"""The code on the manual's pages."""

import re

from tests.support.commands import CHECKOUT


def code_blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text("utf-8"), re.DOTALL)
