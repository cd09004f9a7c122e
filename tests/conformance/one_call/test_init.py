import pytest

CLAIM = "--claim=one_call.starts-the-work"


@pytest.mark.parametrize("arguments", [["--kind", "one-call"], ["--backend", "cli"]])
def test_init_writes_a_call_that_passes(command_line, arguments):
    assert command_line("init", *arguments)[0] == 0
    assert command_line("run", CLAIM)[0] == 0


def test_on_another_backend_the_first_run_names_its_settings(command_line):
    assert command_line("init", "--kind", "one-call", "--backend", "multica")[0] == 0
    code, output = command_line("run", CLAIM)
    assert (code, "Its settings are url, token, workspace_id" in " ".join(output.split())) == (1, True)
