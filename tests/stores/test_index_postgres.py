"""The example package, installed by pip and found through its entry point, on real PostgreSQL."""

import json
import shutil

import pytest

from tests.support.api import FENCED_PATH, ApiServer
from tests.support.running import PROJECT, config_for, path_of, run, save, scrapix
from tests.support.servers import PostgresServer, free_port
from tests.support.site import html

EXAMPLE = PROJECT / "examples" / "postgres-index"


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that pip installed the package in."""
    folder = tmp_path_factory.mktemp("example")
    shutil.copytree(EXAMPLE, folder / "source")
    result = run(
        *("python", "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"),
        *("--disable-pip-version-check", "--target", folder / "packages", folder / "source"),
    )
    assert result.returncode == 0, result.stderr
    return folder / "packages"


@pytest.fixture(autouse=True)
def on_the_path(installed, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(installed))


def backend(dsn):
    return {"index_backend": {"name": "postgres", "options": {"dsn": dsn}}}


def variables(postgres):
    options = json.dumps({"dsn": postgres.url})
    return {"SCRAPIX_INDEX_BACKEND": "postgres", "SCRAPIX_INDEX_OPTIONS": options}


def output(*arguments, **options):
    result = scrapix(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_secret_is_not_stored(postgres, state_dir):
    for path in filter(lambda path: path.is_file(), state_dir.rglob("*")):
        assert postgres.password.encode() not in path.read_bytes(), path


def test_its_own_tests_pass(postgres):
    env = {"POSTGRES_DSN": postgres.url, "PYTHONDONTWRITEBYTECODE": "1"}
    result = run("pytest", "-p", "no:cacheprovider", cwd=EXAMPLE, env=env)
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout


def test_the_cli_indexes_searches_recrawls_and_removes(postgres, site, tmp_path, state_dir):
    config = save(tmp_path, config_for(site, index_uid="cli", **backend(postgres.url)))

    def crawl():
        status = json.loads(output("crawl", "-f", config, "--json"))
        assert status["config"]["index_backend"] == backend("***")["index_backend"]
        return {name: count for name, count in status["pages"].items() if count}

    def search(query):
        hits = json.loads(output("search", query, "-f", config, "--json"))["hits"]
        return [path_of(hit["url"]) for hit in hits]

    site.pages = {
        "/": html("Home", "/a", "/b"),
        "/a": html("A", text="A walrus sleeps on the ice."),
        "/b": html("B", text="One narwhal dives below."),
    }
    assert crawl() == {"new": 3}
    assert (search("walrus"), search("narwhal")) == (["/a"], ["/b"])

    site.pages["/a"] = html("A", text="A penguin sleeps on the ice.")
    del site.pages["/b"]
    assert crawl() == {"unchanged": 1, "changed": 1, "removed": 1}
    assert (search("penguin"), search("walrus narwhal")) == (["/a"], [])

    lines = output("export", "--index-uid", "cli", "--output", "-", env=variables(postgres))
    assert sorted(path_of(json.loads(line)["url"]) for line in lines.splitlines()) == ["/", "/a"]
    assert not (state_dir / "indexes").exists()
    assert_secret_is_not_stored(postgres, state_dir)


def test_failures_are_told_apart_and_show_no_password(postgres, site, tmp_path):
    for dsn, code, message in [
        (postgres.url.replace("@", "-wrong@"), 2, "password authentication failed"),
        (postgres.url.replace(str(postgres.port), str(free_port())), 1, "Cannot use PostgreSQL"),
        (postgres.password, 3, "not a PostgreSQL connection string"),
    ]:
        result = scrapix("search", "x", "-f", save(tmp_path, config_for(site, **backend(dsn))))
        assert result.returncode == code
        assert message in result.stderr
        assert postgres.password not in result.stderr


def test_the_api_uses_the_operators_back_end_and_no_other(postgres, installed, site, tmp_path):
    site.pages = {"/": html("Home", text="A walrus sleeps on the ice.")}
    path = f"{FENCED_PATH}:{installed}"
    with ApiServer(tmp_path, PYTHONPATH=path, **variables(postgres)) as server:
        for chosen in (backend(postgres.url), {"index_backend": {"name": "sqlite"}}):
            reply = server.request("POST", "/crawl", config_for(site, **chosen))
            assert reply.status_code == 400
            assert "the server decides" in reply.json()["error"]
        assert server.get("/stats")["jobs"]["total"] == 0

        job_id = server.post("/crawl", config_for(site, index_uid="api"))["job_id"]
        assert server.wait(job_id)["status"] == "completed"
        for index in ({"job_id": job_id}, {"index_uid": "api"}):
            [hit] = server.post("/search", {"q": "walrus", **index})["hits"]
            assert hit["url"] == site / "/"
        assert len(server.results(job_id)) == 1
        assert {"name": "postgres", "status": "up"} in server.get("/health/services")["services"]
        server.stop()
    assert not (server.state_dir / "indexes").exists()
    assert_secret_is_not_stored(postgres, server.state_dir)
