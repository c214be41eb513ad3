import os
import signal
import threading
import time
from contextlib import ExitStack

import polars  # noqa: F401 (its handler of Ctrl-C has the system resume a call that waits)
import pytest

from icds_core.base.folders import open_folder


@pytest.mark.skipif(signal.getsignal(signal.SIGINT) is signal.SIG_IGN, reason="a background job ignores Ctrl-C")
def test_ctrl_c_ends_the_wait_for_another_run():
    with ExitStack() as other:
        other.enter_context(open_folder("results").lock("held"))
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        (ending := threading.Timer(20, other.close)).start()
        started = time.monotonic()
        with pytest.raises(KeyboardInterrupt), open_folder("results").lock("held"):
            pass
        ending.cancel()
    assert time.monotonic() - started < 15


def test_a_run_that_waits_gets_the_lock_when_the_other_ends():
    with ExitStack() as other:
        other.enter_context(open_folder("results").lock("held"))
        started = time.monotonic()
        threading.Timer(0.5, other.close).start()
        with open_folder("results").lock("held"):
            assert time.monotonic() - started >= 0.5
