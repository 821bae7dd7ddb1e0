from contextlib import closing

import pytest

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.jobs.state import State


@pytest.fixture(params=["sqlite", "redis", "valkey", "kvrocks"])
def back_end(request):
    if request.param != "sqlite":
        request.getfixturevalue(f"on_{request.param}")
    return request.param


@pytest.fixture
def connect(back_end):
    """Opens the state anew, as another worker would."""
    opened = []

    def open_state():
        opened.append(State.open(Environment.read()))
        return opened[-1]

    yield open_state
    for state in opened:
        state.close()


@pytest.fixture
def state(back_end):
    with closing(State.open(Environment.read())) as opened:
        yield opened
