"""Writes the tutorial as a notebook: python docs/notebook.py"""

import json
import re
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("tutorial.md")
_BLOCK = re.compile(r'^```(sh|python|yaml)(?: title="(.+?)")?\n(.*?)^```\n', re.DOTALL | re.MULTILINE)


def steps() -> list[tuple[str, str, str]]:
    """Each block's language, the file to save it as, if any, and its code."""
    return _BLOCK.findall(PAGE.read_text("utf-8"))


def notebook() -> str:
    page = PAGE.read_text("utf-8").replace("The same steps are in a [notebook](tutorial.ipynb).\n\n", "")
    parts, cells = _BLOCK.split(page), list[dict[str, Any]]()
    for at in range(0, len(parts), 4):
        if prose := parts[at].strip():
            cells.append({"cell_type": "markdown", "source": prose})
        if block := parts[at + 1 : at + 4]:
            language, file, code = block
            magic = f"%%writefile {file}\n" if file else "%%bash\n" * (language == "sh")
            cells.append({"cell_type": "code", "source": magic + code.rstrip(), "execution_count": None, "outputs": []})
    for number, cell in enumerate(cells):
        cell |= {"id": f"cell-{number}", "metadata": {}, "source": cell["source"].splitlines(keepends=True)}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    whole = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    PAGE.with_suffix(".ipynb").write_text(notebook(), "utf-8")
