import pytest

from delegate_check.conformance.host import postgres


@pytest.fixture(scope="session")
def server():
    try:
        with postgres.local_server() as started:
            yield started
    except postgres.NoPostgres as missing:
        pytest.skip(str(missing))
