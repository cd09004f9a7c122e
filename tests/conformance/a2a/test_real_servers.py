from pathlib import Path

import pytest

from delegate_check import executor
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options

pytest.importorskip("a2a")
SUBJECTS = Path(__file__).with_name("real_servers.py")
CLAIM = "executor.collect-repeatable"


def row_of(name, runtime="simulated"):
    [subject] = load_subjects(f"{SUBJECTS}:{name}")
    rows = Check(subject, claims_for(subject, ()), Options(runtime=runtime)).run({CLAIM})
    return next(row for row in rows if row.id == CLAIM)


@pytest.mark.parametrize(
    ("name", "runtime"), [("chatty", "simulated"), ("jobs", "simulated"), ("at_a_url", "loopback")]
)
@pytest.mark.slow
def test_a_sound_adapter_passes_on_a_sound_server(name, runtime):
    row = row_of(name, runtime)
    assert (row.status, row.message) == ("passed", "")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("raises", "The server raised KeyError: 'store', in misbehave (real_servers.py:"),
        ("hangs", "The server never answered POST /: it is waiting in misbehave (real_servers.py:"),
        ("deaf", "The server's worker was told to make a task completed, and it stayed submitted."),
    ],
)
def test_what_goes_wrong_in_the_server_is_not_held_against_the_adapter(name, said):
    row = row_of(name)
    assert row.status == "not_run" and row.message.startswith(said)
    if name == "raises":
        [line, *_] = [moment.text for moment in row.timeline if "WARNING vendor" in moment.text]
        assert line.startswith("the server wrote: ") and "a2a_" not in line


@pytest.mark.slow
def test_a_real_worker_that_has_asked_is_not_told_to_go_on(verdicts):
    [row] = verdicts(f"{SUBJECTS}:chatty", "executor.whole-life").values()
    assert row.status == "passed" and any("unanswered question" in told for told in row.left_out)


def test_a_server_that_cannot_be_built_is_bad_input():
    with pytest.raises(BadInput, match="The server's constructor raised KeyError: 'setting'"):
        row_of("unbuilt")


def test_only_a2a_takes_a_server():
    with pytest.raises(BadInput, match="`server` is a class"):
        executor(backend="multica", server=dict)
