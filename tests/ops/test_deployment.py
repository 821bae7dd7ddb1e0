"""No container engine is used: Compose and Kustomize only render."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import boto3
import kubernetes_validate
import pytest
import requests
import yaml

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.environment import Environment
from tests.support.monitoring import MONITORING, PrometheusServer, scraped
from tests.support.running import BIN, PROJECT, wait_until
from tests.support.servers import HOST, SeaweedServer, find_program, free_port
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


def test_secrets_that_were_made_for_minio_do_not_start_an_empty_archive(compose, tmp_path, capfd):
    old = re.sub("SEAWEEDFS.*", "", (tmp_path / "env").read_text())
    (tmp_path / "env").write_text(old)
    with pytest.raises(subprocess.CalledProcessError):
        render_compose(tmp_path / "env")
    assert "if your archive is in MinIO, see docs/guides/deployment.md" in capfd.readouterr().err


def render_overlay(name):
    folder = PROJECT / "deploy" / "kubernetes" / "overlays" / name
    return list(yaml.safe_load_all(output_of(find_program("kustomize"), "build", folder)))


def test_kubernetes_runs_the_stores_and_stops_the_workers_as_compose_does(compose):
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]
        for each in render_overlay("local")
        if "template" in each.get("spec", {})
    }
    [s3], [index] = pods["seaweedfs"]["containers"], pods["meilisearch"]["containers"]
    service = compose["seaweedfs"]
    assert (s3["image"], s3["command"]) == (service["image"], service["entrypoint"])
    assert s3["readinessProbe"]["exec"]["command"] == service["healthcheck"]["test"][1:]
    assert {each["name"] for each in s3["env"]} == service["environment"].keys()
    assert index["image"] == compose["meilisearch"]["image"]
    assert index["args"] == [
        word for word in compose["meilisearch"]["command"] if word not in ("--env", "production")
    ]
    assert compose["worker"]["stop_grace_period"] == "1m0s"
    assert pods["scrapix-worker"]["terminationGracePeriodSeconds"] == 60
    assert Environment().scrapix_stop_seconds <= 50


@pytest.mark.parametrize("overlay", ["local", "prod"])
def test_manifests_fit_the_schema_and_hold_no_secret(overlay):
    objects = render_overlay(overlay)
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
            text = re.sub(r"(?<=[/@])(redis|meilisearch|seaweedfs)(?=:\d)|0\.0\.0\.0", HOST, text)
            text = re.sub(r"scrapix-worker-(\d):6800", rf"{HOST}:worker\1", text)
            text = re.sub(r"\b(\d{4}|worker\d)\b", lambda it: str(ports.get(it[0], it[0])), text)
            return text.replace("/data", str(folder))

        self.local = local
        folder.mkdir(exist_ok=True)
        command = [local(word) for word in service.get("entrypoint") or service["command"]]
        stores = [
            Path(find_program(name)).parent for name in ("weed", "meilisearch", "redis-server")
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


def s3_client(env):
    session = boto3.Session(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"])
    return session.client("s3", "us-east-1", endpoint_url=env["AWS_ENDPOINT_URL"])


def test_an_archive_is_copied_from_minio(minio_server, s3_server):
    objects = {"archive/a/1.warc.gz": os.urandom(9_000_000), "archive/b é+/2.warc.gz": b"2"}
    old, new = minio_server.client(), s3_server.client()
    minio_server.make_bucket("scrapix")
    for key, body in objects.items():
        old.put_object(Bucket="scrapix", Key=key, Body=body)
    script = (PROJECT / "deploy" / "copy_archive.py").read_text()
    said = output_of(sys.executable, "-", minio_server.url, input=script, env=s3_server.env)
    assert said == "Copied 2 objects\n"
    for key, body in objects.items():
        assert new.get_object(Bucket="scrapix", Key=key)["Body"].read() == body


def test_an_index_moves_to_another_meilisearch_through_a_dump(compose, tmp_path):
    """The tests have one version, so the old database is made to look older."""
    ports, folder = {"7700": free_port()}, tmp_path / "meilisearch"
    url = f"http://{HOST}:{ports['7700']}/indexes/docs/documents"
    with ExitStack() as stack:

        def up():
            container = Container(compose["meilisearch"], folder, ports)
            stack.callback(container.stop)
            return container

        wait_until((old := up()).is_healthy)
        key = {"Authorization": f"Bearer {old.env['MEILI_MASTER_KEY']}"}
        requests.post(url, json=[{"id": 1}], headers=key).raise_for_status()
        wait_until(lambda: requests.get(f"{url}/1", headers=key).ok)
        script = old.local((PROJECT / "deploy" / "dump-index.sh").read_text())
        assert output_of("sh", input=script, cwd=folder, env=old.env).startswith("Dumped")
        old.stop()
        [kept] = folder.glob("index-*")
        (kept / "VERSION").write_text("1.4.0")

        # As for someone who has skipped the dump.
        kept.rename(folder / "index")
        assert (refusing := up()).process.wait(60)
        assert "incompatible" in refusing.log.read_text()
        (folder / "index").rename(kept)

        wait_until(up().is_healthy)
        assert requests.get(url, headers=key).json()["results"] == [{"id": 1}]


def test_the_compose_commands_finish_a_monitored_crawl(compose, site, other_site, tmp_path):
    names = ("6379", "7700", "8080", "worker1", "worker2", "metrics1", "metrics2")
    ports = {name: free_port() for name in names} | SeaweedServer.free_ports()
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
        stores = [up(name) for name in ("redis", "meilisearch", "seaweedfs")]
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
        assert s3_client(api.env).list_objects_v2(Bucket="scrapix", Prefix="archive/")["Contents"]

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
