import re
import sys

from icds_core.base import progress


def test_a_log_gets_a_line_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    with progress.progress("100% of it", 2_000, "texts", shown=True) as advance:
        advance(1_500)
        advance(500)
    during, after = capsys.readouterr().err.splitlines()
    assert re.fullmatch(r"100% of it: 1,500 of 2,000 texts, [\d,.]+ texts/s, [\d:]+ left", during)
    assert after.startswith("100% of it: 2,000 texts in ")


def test_a_terminal_gets_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress("Outer", None, "bytes", shown=True) as advance:
        advance(1_500, 3_000)
        with progress.progress("Inner", 1, "texts", shown=True):  # which draws both
            pass
    assert re.search(r"Outer.*50%.*1,500 bytes", capsys.readouterr().err)
