"""What a release has stored must open in every later one, so these samples never change."""

from base64 import b64decode

import pytest

from scrapix_scrapy.frontier.messages import Outcome, Task
from scrapix_scrapy.stores.ledger import Entry

URL = "https://example.com/a"


def test_a_stored_task_opens():
    stored = '["https://example.com/a",20,"b",{"kind":"sitemap","tries":2}]'
    task = Task("key", URL, 3, kind="sitemap", referrer="https://example.com/b", tries=2)
    assert Task.from_json("key", 3, stored) == task


def test_a_stored_outcome_opens():
    stored = '["https://example.com/a",20,"","failed",503,3,{"reason":"HTTP 503"}]'
    outcome = Outcome("key", URL, "failed", "HTTP 503", 503, "https://example.com/", 3)
    assert Outcome.from_json("key", stored) == outcome


def test_a_stored_ledger_entry_opens():
    stored = b64decode(
        "Q/dZakVibkFOql5yfq5+IlA1ihdLM4HujlZKyUxPLS6BWhRbi+LPwyvBfoW72wDdQgB4Acso"
        "KSkottLXT61IzC3ISdVLzs/VTwIAVsYHtg=="
    )
    entry = Entry.from_bytes(stored)
    assert (entry.url, entry.documents) == (URL, {"uid": ["digest", "job"]})
    assert (entry.etag, entry.simhash, entry.status) == ('W/"é"', 0, "new")
    assert entry.links == ["https://example.com/b"]


@pytest.mark.parametrize("referrer", ["", URL, URL + "/é", URL[:-1], "http://other.example/"])
def test_any_referrer_comes_back(referrer):
    task = Task("key", URL, referrer=referrer)
    assert Task.from_json("key", 0, task.to_json()) == task
