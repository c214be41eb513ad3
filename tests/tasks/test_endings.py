import uuid

import pytest

from flows.cli.operations import as_flow
from icds_core.base.errors import IcdsError
from tasks import endings
from tasks.endings import Ending, hand_over


@pytest.fixture(autouse=True)
def no_flow_yet(monkeypatch):
    monkeypatch.setattr(endings, "_held", {})


def waiting(*, taken=True):
    found = []
    hand_over(lambda ending: found.append(ending) or taken)
    return found


def test_an_ending_waits_until_its_process_is_gone_and_a_server_takes_it():
    Ending(flow="icds-evaluate", subject="mine", id=(run := uuid.uuid4())).save()
    assert not waiting()
    endings._held.pop(run).close()
    assert [(each.id, each.state) for each in waiting(taken=False)] == [(run, "CRASHED")]
    assert [len(waiting()), len(waiting())] == [1, 0]


def test_a_refused_run_keeps_no_secret_of_its_address():
    @as_flow("icds-evaluate", "suite")
    def run(suite):
        raise IcdsError(f"There is no suite {suite}.")

    with pytest.raises(IcdsError):
        run(suite="https://user:hush@127.0.0.1:9/mine.yaml?token=hush")
    (ending,) = waiting()
    assert ending.state == "FAILED" and "mine" in ending.subject
    assert "hush" not in ending.model_dump_json()
