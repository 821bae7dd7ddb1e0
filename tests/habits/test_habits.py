"""Each habit gives what it gives on plain Scrapy. To see one: `python -m tests.habits NAME`."""

import json
import os

import pytest
from filelock import FileLock

from tests.habits.comparison import differences
from tests.habits.results import MODES, TIMEOUT_SECONDS, result_of, run_mode
from tests.habits.spiders import HABITS

# The first test of a mode waits for all its habits.
pytestmark = pytest.mark.timeout(2 * TIMEOUT_SECONDS + 30)


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """Gives the folder of results, having run each mode once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "habits"
    folder.mkdir(exist_ok=True)

    def of(*modes):
        for mode in modes:
            with FileLock(folder / f"{mode}.lock"):
                if not (folder / mode).exists():
                    run_mode(mode, folder)
        return folder

    return of


@pytest.mark.parametrize("name", HABITS)
def test_the_habit_has_its_effect_on_plain_scrapy(name, results):
    habit, result = HABITS[name], result_of(name, "plain", results("plain"))
    assert "error" not in result, result["error"]
    assert habit.evidence in json.dumps(result)
    if habit.stops_early:
        assert result["stopped_early"]
    else:
        assert result["requests"]
        assert len(result["items"]) == habit.expected_items


@pytest.mark.parametrize("name", HABITS)
@pytest.mark.parametrize("mode", MODES[1:])
def test_the_habit_gives_what_plain_scrapy_gives(name, mode, results):
    if found := differences(name, mode, results("plain", mode)):
        pytest.fail("\n".join(found), pytrace=False)
