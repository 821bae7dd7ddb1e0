"""The quick form of benchmarks/faults.py."""

import pytest

from tests.support.faults import Plan, crawl_under_faults


@pytest.mark.parametrize("back_end", ["sqlite", "redis"])
def test_kills_a_freeze_and_outages_lose_nothing(back_end, tmp_path):
    plan = Plan(
        back_end, 1, pages=400, workers=2, kills=3, lease_seconds=3, outage_seconds=1, seconds=160
    )
    result = crawl_under_faults(plan, tmp_path)
    assert not result.problems()
    assert result.struck["kill"] == 3 and result.struck.total() == 6 + (back_end == "redis")
    assert result.repeats
