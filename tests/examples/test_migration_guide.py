"""The guide's lists of what the original has and we lack must stay true."""

import json
import re

from scrapix_scrapy.api.settings import Settings
from tests.support.running import PROJECT

GUIDE = (PROJECT / "docs" / "guides" / "migrating.md").read_text()


def names_under(heading):
    table = GUIDE.partition(f"| {heading} |")[2].partition("\n\n")[0]
    cells = [row.split("|")[1] for row in table.splitlines()[2:]]
    return set(re.findall(r"`([^`]+)`", " ".join(cells)))


def test_the_routes_that_it_calls_missing_are():
    paths = json.loads((PROJECT / "contracts" / "openapi.json").read_text())["paths"]
    assert "/engines" in names_under("Not offered")
    assert not names_under("Not offered") & paths.keys()


def test_the_variables_that_it_calls_unread_are():
    assert "KAFKA_BROKERS" in names_under("Not read")
    assert not names_under("Not read") & {name.upper() for name in Settings.model_fields}
