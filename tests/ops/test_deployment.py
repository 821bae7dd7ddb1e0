"""No container engine is used: Compose and Kustomize only render."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import kubernetes_validate
import pytest
import requests
import yaml

from scrapix_scrapy.cli import main
from tests.support.monitoring import MONITORING, PrometheusServer, scraped
from tests.support.running import BIN, PROJECT, wait_until
from tests.support.servers import HOST, find_program, free_port
from tests.support.site import html, tree


def output_of(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def render_compose(env_file):
    options = ["--env-file", env_file, "--profile", "monitoring", "config", "--format", "json"]
    rendered = output_of(find_program("docker-compose"), *options, cwd=PROJECT, env={})
    return json.loads(rendered)["services"]


@pytest.fixture
def compose(tmp_path):
    secrets = output_of("sh", PROJECT / "deploy" / "make-secrets.sh")
    (tmp_path / "env").write_text(secrets + "SCRAPIX_ALLOW_NETWORKS=127.0.0.1/32\n")
    return render_compose(tmp_path / "env")


def test_compose_has_no_default_secret_and_publishes_only_on_loopback(compose):
    assert "ports" not in compose["worker"]
    assert {port["host_ip"] for it in compose.values() for port in it.get("ports", [])} == {HOST}
    with pytest.raises(subprocess.CalledProcessError):
        render_compose(os.devnull)


@pytest.mark.parametrize("overlay", ["local", "prod"])
def test_manifests_fit_the_schema_and_hold_no_secret(overlay):
    folder = PROJECT / "deploy" / "kubernetes" / "overlays" / overlay
    objects = list(yaml.safe_load_all(output_of(find_program("kustomize"), "build", folder)))
    for each in objects:
        kubernetes_validate.validate(each, "1.33", strict=True)
    assert "Secret" not in {each["kind"] for each in objects}
    pods = [
        each["spec"]["template"]["spec"] for each in objects if "template" in each.get("spec", {})
    ]
    ours = [
        pod["containers"][0] for pod in pods if pod["containers"][0]["name"] in ("api", "worker")
    ]
    assert sorted(each["args"] for each in ours) == [["scrapix", "serve"], ["scrapix", "worker"]]
    for container in ours:
        assert container.keys() >= {"livenessProbe", "readinessProbe", "resources"}
        assert ("REDIS_URL" in {each["name"] for each in container["env"]}) == (overlay == "local")


def test_a_worker_does_not_start_without_a_password(capsys):
    assert main(["worker"]) == 3
    assert "SCRAPYD_PASSWORD" in capsys.readouterr().err


class Container:
    """A Compose service as a process. Only hosts, ports and /data are changed."""

    def __init__(self, service, folder, ports):
        def local(text):
            text = re.sub(r"(?<=[/@])(redis|meilisearch|minio)(?=:\d)|0\.0\.0\.0", HOST, text)
            text = re.sub(r"scrapix-worker-(\d):6800", rf"{HOST}:worker\1", text)
            text = re.sub(r"\b(\d{4}|worker\d)\b", lambda it: str(ports.get(it[0], it[0])), text)
            return text.replace("/data", str(folder))

        folder.mkdir()
        command = [local(word) for word in service.get("entrypoint") or service["command"]]
        stores = [
            Path(find_program(name)).parent for name in ("minio", "meilisearch", "redis-server")
        ]
        self.env = {name: local(value) for name, value in service["environment"].items()} | {
            "PATH": os.pathsep.join(map(str, [BIN, *stores, os.defpath])),
            "PYTHONPATH": str(PROJECT),
            "HOME": str(folder),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._probe = [local(word) for word in service["healthcheck"]["test"][1:]]
        self.log = folder.with_suffix(".log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=self.env, stdout=log, stderr=log
            )

    def is_healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        time.sleep(0.2)
        return not subprocess.run(self._probe, env=self.env, capture_output=True).returncode

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)


def test_the_compose_commands_finish_a_monitored_crawl(compose, site, other_site, tmp_path):
    names = ("6379", "7700", "9000", "8080", "worker1", "worker2", "metrics1", "metrics2")
    ports = {name: free_port() for name in names}
    may_end = threading.Event()
    site.pages = tree(30) | {"/p29": lambda _: may_end.wait(120) and html("Last")}
    with ExitStack() as stack:

        def up(name, n=""):
            own = {"6800": ports[f"worker{n}"], "8081": ports[f"metrics{n}"]} if n else {}
            container = Container(compose[name], tmp_path / f"{name}{n}", ports | own)
            stack.callback(container.stop)
            return container

        targets = {name: ports[name] for name in ("8080", "metrics1", "metrics2")}
        prometheus = stack.enter_context(PrometheusServer(tmp_path / "prometheus", targets))
        stores = [up(name) for name in ("redis", "meilisearch", "minio")]
        workers = [up("worker", n) for n in (1, 2)]
        for container in stores + workers:
            wait_until(container.is_healthy)
        wait_until((api := up("api")).is_healthy, 120)
        stack.callback(may_end.set)
        url, caller = f"http://{HOST}:{ports['8080']}", stack.enter_context(requests.Session())
        caller.headers["X-API-Key"] = api.env["SCRAPIX_API_KEY"]
        assert requests.get(f"http://{HOST}:{ports['worker1']}/listjobs.json").status_code == 401

        hook = {"url": other_site.url, "events": ["crawl_started", "crawl_completed"]}
        config = {"start_urls": [site.url], "webhooks": [hook]}
        job = caller.post(f"{url}/crawl", json=config).json()["job_id"]
        dashboard = json.loads((MONITORING / "grafana/dashboards/scrapix.json").read_text())
        for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
            query = target["expr"].replace("$__rate_interval", "5m")
            wait_until(lambda query=query: prometheus.query(query))
        may_end.set()
        wait_until(lambda: caller.get(f"{url}/job/{job}/status").json()["status"] == "completed")

        status = caller.get(f"{url}/job/{job}/status").json()
        assert status["pages_indexed"] == status["pages_crawled"] == 30
        for query, count in {
            'sum(scrapix_crawler_fetches_total{outcome="crawled"})': 30,
            'sum(scrapix_content_documents_total{outcome="success"})': 30,
            "sum(scrapix_crawler_bytes_total)": status["bytes_downloaded"],
        }.items():
            wait_until(lambda query=query, count=count: prometheus.query(query) == [count])
        assert scraped(f"{url}/metrics")["api_jobs", "completed"] == 1
        assert caller.post(f"{url}/search", json={"url": site.url, "q": "Last"}).json()["hits"]
        assert caller.get(f"{url}/analytics/v0/pipes/kpis.json").status_code == 404
        wait_until(lambda: len(other_site.hits) >= 2)
        assert [hit.headers["X-Scrapix-Event"] for hit in other_site.hits] == hook["events"]
        assert list((tmp_path / "minio" / "scrapix" / "archive").iterdir())

        # Workers that are told to stop in the middle of a job hand its pages back.
        site.pages = tree(2000)
        slowly = {"start_urls": [site.url], "rate_limit": {"requests_per_second": 10}}
        second = caller.post(f"{url}/crawl", json=slowly).json()["job_id"]
        wait_until(lambda: caller.get(f"{url}/job/{second}/status").json()["workers"] == 2)
        assert [worker.stop() for worker in workers] == [0, 0]
        left = caller.get(f"{url}/job/{second}/status").json()
        assert (left["workers"], left["in_flight"]) == (0, 0)
        lines = [json.loads(line) for it in workers for line in it.log.read_text().splitlines()]
        assert any(line.get("job_id") == job for line in lines)
