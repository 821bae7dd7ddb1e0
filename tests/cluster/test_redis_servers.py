"""What differs between the servers that speak Redis's protocol."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from scrapix_scrapy.errors import UnavailableError
from scrapix_scrapy.frontier.messages import Rules, SyncRequest, Task
from tests.support.fleet import open_state
from tests.support.running import wait_until
from tests.support.servers import KvrocksServer


def test_a_kill_of_kvrocks_in_the_middle_of_a_script_keeps_none_of_it(tmp_path, monkeypatch):
    def is_in_a_script():
        with redis.Redis.from_url(server.url, socket_timeout=0.4, retry=None) as client:
            try:
                client.get("anything")
            except redis.TimeoutError:
                return True

    tasks = [Task(f"{n:016}", f"http://site.test/{n}") for n in range(60_000)]
    with KvrocksServer(tmp_path) as server, ThreadPoolExecutor() as threads:
        monkeypatch.setenv("REDIS_URL", server.url)
        with open_state() as state:
            frontier = state.frontier("site", "job")
            frontier.open(None)
            frontier.sync("worker", SyncRequest(admit=tasks[:3]), Rules())
            call = threads.submit(frontier.sync, "worker", SyncRequest(admit=tasks), Rules())
            wait_until(is_in_a_script)
            server.kill()
            with pytest.raises(UnavailableError):
                call.result()
            server.start()
            assert frontier.state().queued == 3
            # Half of the script would have left these seen, and never counted.
            assert frontier.sync("worker", SyncRequest(admit=tasks[:10]), Rules()).admitted == 7
