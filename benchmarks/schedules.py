"""Two servers on one Redis run a config every minute, and one is killed as each run falls due.

python -m benchmarks.schedules [RUNS]
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from tests.support.api import ApiServer
from tests.support.servers import RedisServer
from tests.support.site import Site, tree


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def measure(runs, site, servers):
    saved = {"name": "site", "config": {"start_urls": [site / "/"]}}
    schedule = {"cron_expression": "* * * * *", "cron_enabled": True}
    record = servers[0].request("POST", "/configs", saved | schedule).json()
    first, pick = seconds(record["next_run_at"]), random.Random(1)
    for run in range(runs):
        # Servers look for due runs once a second.
        time.sleep(max(first + 60 * run + pick.uniform(0, 1.5) - time.time(), 0))
        servers[run % 2].kill()
        time.sleep(20)
        servers[run % 2].start()
    servers[0].request("PATCH", f"/configs/{record['id']}", {"cron_enabled": False})
    jobs = [servers[0].wait(job["job_id"]) for job in servers[0].get("/jobs")]
    minutes = Counter(int((seconds(job["started_at"]) - first) // 60) for job in jobs)
    print(f"Jobs begun in each of {runs} minutes:", *(minutes[run] for run in range(runs)))
    print("Jobs:", dict(Counter(job["status"] for job in jobs)))
    print("Requests for the start page:", site.asked.count("/"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=10)
    runs = parser.parse_args().runs
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(tree(3)) as site,
        RedisServer(Path(folder, "redis")) as redis,
    ):
        shared = {"REDIS_URL": redis.url, "SCRAPIX_STATE_DIR": Path(folder, "state")}
        with (
            ApiServer(Path(folder, "one"), **shared) as one,
            ApiServer(Path(folder, "two"), **shared) as two,
        ):
            measure(runs, site, (one, two))


if __name__ == "__main__":
    main()
