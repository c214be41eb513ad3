"""Tables and citations in the real LaTeX."""

import re
import subprocess
from pathlib import Path


def compiled(program, body, packages="booktabs", size=10, bibtex=False):
    """The text of the paper. Fails on anything that runs off the page, and on any complaint of BibTeX's."""

    def run(*command):
        done = subprocess.run([program(command[0]), *command[1:]], capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    start = rf"\documentclass[{size}pt]{{article}}\usepackage{{{packages}}}\begin{{document}}"
    Path("paper.aux").unlink(missing_ok=True)
    Path("paper.bbl").unlink(missing_ok=True)
    Path("paper.tex").write_text("\n".join([start, body, r"\end{document}"]))
    latex = ("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex")
    if bibtex:
        run(*latex)
        assert "Warning" not in (said := run("bibtex", "paper")), said
        run(*latex)
    else:
        assert re.findall(r"Overfull .*|Float too large.*", run(*latex)) == []
    return " ".join(run("pdftotext", "-raw", "paper.pdf", "-").split())
