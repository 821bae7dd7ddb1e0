import pytest

from tests.support.fleet import Fleet


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as workers:
        yield workers
