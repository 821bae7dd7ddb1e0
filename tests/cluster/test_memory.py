"""What a job has seen lives in the frontier, and not in its workers."""

import tracemalloc
from collections import Counter

from scrapix_scrapy.frontier.messages import Rules, SyncRequest, Task
from scrapix_scrapy.worker.fetch import admission
from tests.support.fleet import open_state
from tests.support.running import config_for, crawl
from tests.support.site import html


def test_admitting_urls_keeps_none_in_memory(back_end, monkeypatch):
    # The journal has a fixed size. Were it not full from the first batch on, it would seem to grow.
    monkeypatch.setattr("scrapix_scrapy.frontier.redis.recovery.JOURNAL_BYTES", 10_000)
    with open_state() as state:
        frontier, sizes = state.frontier("site", "job"), []
        frontier.open(None)
        tracemalloc.start()
        try:
            for batch in range(10):
                tasks = [Task(f"{batch}-{n}", f"http://a/{batch}/{n}") for n in range(500)]
                frontier.sync("w", SyncRequest(admit=tasks), Rules())
                sizes.append(tracemalloc.get_traced_memory()[0])
        finally:
            tracemalloc.stop()
        assert frontier.state().queued == 5000
    assert sizes[-1] - sizes[1] < 10 * 4000


def test_a_worker_that_forgets_its_links_fetches_nothing_twice(site, monkeypatch):
    monkeypatch.setattr(admission, "REMEMBERED_LINKS", 5)
    paths = ["/", *(f"/{n}" for n in range(30))]
    site.pages = {path: html(path, *paths) for path in paths}
    crawl(config_for(site))
    assert Counter(site.asked) == Counter(paths)
