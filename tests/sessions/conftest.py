import pytest

from tests.support.fleet import Fleet, open_state


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as workers:
        yield workers


@pytest.fixture
def stored_cookies():
    """Gives all that the jobs' cookie tables hold."""

    def read():
        with open_state() as state:
            batches = [batch for job in state.jobs() for batch in job.cookies.scan()]
        return b"".join(value for batch in batches for value in batch.values())

    return read
