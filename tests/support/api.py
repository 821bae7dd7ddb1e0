"""`scrapix serve`, as a process of its own that can reach only loopback."""

import json
import os
import sys
from pathlib import Path

import requests

from tests.support.running import PROJECT, wait_until
from tests.support.servers import Server, free_port

KEY = "a-key-for-tests"
FENCED_PATH = os.pathsep.join([str(Path(__file__).parent / "fence"), str(PROJECT)])


class ApiServer(Server):
    """Callers may reach 127.0.0.1, so 127.0.0.2 stands for a private address.

    Use it in a `with` block. Keywords are environment variables.
    """

    program = "scrapix"
    health_path = "/health"
    key = KEY

    def __init__(self, folder, **variables):
        self.executable = sys.executable
        self.folder = Path(folder).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log, self.state_dir = self.folder / "scrapix.log", self.folder / "state"
        self.port, self.process, self.variables = free_port(), None, variables

    def _arguments(self):
        return ["-m", "scrapix_scrapy.cli", "serve", "--port", self.port]

    def _environment(self):
        return {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": FENCED_PATH,
            "SCRAPIX_STATE_DIR": str(self.state_dir),
            "SCRAPIX_API_KEY": self.key,
            "SCRAPIX_ALLOW_NETWORKS": "127.0.0.1/32",
            "MAX_RETRIES": "0",
        } | {name: str(value) for name, value in self.variables.items()}

    def request(self, method, path, body=None, **options):
        options = {"headers": {"X-API-Key": self.key}, "timeout": 90, "json": body} | options
        return requests.request(method, self.url + path, **options)

    def get(self, path, **params):
        """The JSON of an answer that must be 200."""
        return _succeeded(self.request("GET", path, params=params))

    def post(self, path, body=None, **params):
        return _succeeded(self.request("POST", path, body, params=params))

    def status(self, job_id):
        return self.get(f"/job/{job_id}/status")

    def wait(self, job_id):
        """The job's status, once it has ended."""
        at_work = ("pending", "running", "paused")
        wait_until(lambda: self.status(job_id)["status"] not in at_work, 90)
        return self.status(job_id)

    def results(self, job_id, limit=100):
        """All of them, read while the job runs."""
        results, cursor = [], "0-0"

        def read_on():
            nonlocal cursor
            page = self.get(f"/job/{job_id}/results", limit=limit, cursor=cursor)
            results.extend(page["results"])
            cursor = page["next"]
            return cursor is None

        wait_until(read_on, 90)
        return results


def _succeeded(reply):
    assert reply.status_code == 200, reply.text
    return json.loads(reply.content)
