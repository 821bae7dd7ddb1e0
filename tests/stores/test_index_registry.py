"""Choosing an index back end in a config or the environment, and finding its class."""

import pytest
from scrapy.settings import Settings

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.indexes import backend_of, public_index_keys, recorded_backend
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.config.views import extraction_hash, job_digest, site_id, without_secrets
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.split import local_parts
from scrapix_scrapy.stores.index import Index, open_index
from scrapix_scrapy.stores.index.sqlite.index import SqliteIndex
from scrapix_scrapy.stores.index.text import columns
from tests.support.running import ask, save

SITE = {"start_urls": ["https://example.com/"]}
MEILISEARCH = {"MEILISEARCH_URL": "http://localhost:7700"}
MINE = {"SCRAPIX_INDEX_BACKEND": "mine", "SCRAPIX_INDEX_OPTIONS": '{"key": "secret", "n": 1}'}
SQLITE_PATH = f"{SqliteIndex.__module__}:SqliteIndex"


class MyIndex(SqliteIndex):
    is_local = False


def load(variables=None, **keys):
    return load_config(SITE | keys, environment=Environment.read(variables or {})).config


def named(name, **options):
    return {"index_backend": {"name": name, "options": options}}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes the metadata of an installed package that provides the back end `mine`."""

    def install(package, target):
        folder = tmp_path / f"{package}-1.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (folder / "entry_points.txt").write_text(f"[scrapix.indexes]\nmine = {target}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


@pytest.mark.parametrize(
    ("variables", "keys", "name", "options"),
    [
        ({}, {}, "sqlite", {}),
        (MINE, {}, "mine", {"key": "secret", "n": 1}),
        (MINE, named("mine", n=2), "mine", {"key": "secret", "n": 2}),
        (MINE, named("other"), "other", {}),
        (MEILISEARCH, named("sqlite"), "sqlite", {}),
    ],
)
def test_the_config_wins_over_the_environment(variables, keys, name, options):
    backend = backend_of(load(variables, **keys))
    assert (backend.name, backend.options) == (name, options)


def test_a_meilisearch_config_wins_over_the_environments_back_end():
    assert backend_of(load(MINE, meilisearch={"url": "http://localhost/"})).name == "meilisearch"


@pytest.mark.parametrize(
    ("variables", "keys", "message"),
    [
        (MEILISEARCH, named("mine") | {"meilisearch": {}}, "keep one"),
        (MEILISEARCH | MINE, {}, "SCRAPIX_INDEX_BACKEND: MEILISEARCH_URL chooses the index too"),
        ({"SCRAPIX_INDEX_OPTIONS": "{}"}, {}, "needs SCRAPIX_INDEX_BACKEND"),
        (MINE | {"SCRAPIX_INDEX_OPTIONS": "key=secret"}, {}, "must be a JSON object"),
        (MINE | {"SCRAPIX_INDEX_OPTIONS": '["secret"]'}, {}, "SCRAPIX_INDEX_OPTIONS"),
        ({}, named("meilisearch"), "with the `meilisearch` key"),
        ({}, named("db://me:secret@host"), "must be a back end's name"),
        (MINE, {"index_backend": "mine"}, "index_backend: must be an object"),
        ({}, named("sqlite", key="secret"), "the embedded index takes none"),
        ({}, named("absent"), "no index back end 'absent' .found: meilisearch, .*sqlite"),
    ],
)
def test_a_wrong_choice_is_explained(variables, keys, message, state_dir):
    with pytest.raises(ConfigError, match=message) as raised:
        open_index(load(variables, **keys), state_dir)
    assert "secret" not in str(raised.value)


def test_options_are_secrets():
    config = load(**named("mine", key="secret", more={"keys": ["secret"]}))
    assert "secret" not in f"{config!r} {without_secrets(config)} {Environment.read(MINE)!r}"
    assert public_index_keys(config) == {"index_backend": {"name": "mine"}}
    assert job_digest(config, "site") == job_digest(load(**named("mine")), "site")
    assert job_digest(config, "site") != job_digest(load(**named("other")), "site")


@pytest.mark.parametrize(
    ("variables", "digest"), [({}, "sSdWxhrtPIXrWdH4"), (MEILISEARCH, "n3wRGkbqKAitTyyY")]
)
def test_released_configs_keep_their_digests(variables, digest):
    config = load(variables)
    assert job_digest(config, "site") == digest
    assert site_id(config) == "s72JZmafinzuW8Nc"
    # Except this one: pages that 0.1.0 read have to be read again.
    assert extraction_hash(config, "site") != "P6S4bPXtAppEaZYH"


def test_a_back_end_gets_text_without_spaces_as_it_was_written():
    document = {"title": "数据库", "content": "本文介绍\0Cafe\u0301"}
    assert columns(document)[:3] == ("数据库", "", "本文介绍 Café")


def test_a_recorded_job_gets_only_the_secrets_of_its_own_back_end():
    environment = Environment.read(MINE)
    assert recorded_backend(named("mine", key="***"), environment).options["key"] == "secret"
    assert recorded_backend({}, environment).name == "sqlite"
    assert recorded_backend(named("other"), environment) is None
    assert recorded_backend({"meilisearch": {"url": "http://localhost/"}}, environment) is None


def test_the_setting_wins_over_an_entry_point(install, state_dir):
    install("one", SQLITE_PATH)
    config = load(**named("mine"), archive={"enabled": False})
    index = open_index(config, state_dir)
    assert type(index) is SqliteIndex
    assert "the index" in local_parts(config, index)
    index = open_index(config, state_dir, Settings({"SCRAPIX_INDEXES": {"mine": MyIndex}}))
    assert type(index) is MyIndex
    assert local_parts(config, index) == ""


def test_two_packages_cannot_share_a_name(install, state_dir):
    install("one", SQLITE_PATH)
    install("two", "two:Index")
    with pytest.raises(ConfigError, match="several packages provide"):
        open_index(load(**named("mine")), state_dir)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("absent_module.Index", "cannot be imported: ModuleNotFoundError: .*absent_module"),
        ("json.Absent", "cannot be imported: AttributeError"),
        ("json.loads", "is not a subclass of"),
        (Index, "does not implement check, close"),
        (None, "is disabled"),
    ],
)
def test_a_broken_back_end_is_explained(target, message, state_dir):
    settings = Settings({"SCRAPIX_INDEXES": {"mine": target}})
    with pytest.raises(ConfigError, match=f"'mine'.* {message}"):
        open_index(load(**named("mine")), state_dir, settings)
    assert type(open_index(load(), state_dir, settings)) is SqliteIndex


def test_validate_warns_of_a_back_end_that_is_not_installed(tmp_path):
    [warning] = ask("validate", save(tmp_path, SITE | named("absent")))["warnings"]
    assert "no index back end 'absent'" in warning
