import sys
from pathlib import Path

import pytest

DRIVER = [sys.executable, str(Path(__file__).with_name("reference_driver.py"))]


@pytest.mark.parametrize("backend", ["a2a", "sandbox"])
@pytest.mark.slow
def test_a_driver_names_its_backend_and_its_hooks(check, backend):
    """On the sandbox, the claim needs the `forget` hook."""
    [row] = check([*DRIVER, backend], "executor.missing-remote").values()
    assert (row.status, row.message) == ("passed", "")
