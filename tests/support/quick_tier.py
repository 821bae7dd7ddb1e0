"""Which tests `make check` runs: those under PATHS that use no server and are not marked `slow`."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import servers

TESTS = Path(__file__).parents[1]
# With the linters, these must fit in 90 s on two cores.
PATHS = (
    "config",
    "content",
    "crawl/test_pages.py",
    "examples/test_docs.py",
    "exports",
    "frontier",
    "incremental/test_due.py",
    "incremental/test_plan.py",
    "incremental/test_recrawls.py",
    "search",
    "stores/test_archive.py",
    "stores/test_index.py",
    "stores/test_index_sqlite.py",
    "urls",
)
# Strict, so that a file that is renamed does not leave the tier unnoticed.
_LISTED = [(TESTS / path).resolve(strict=True) for path in PATHS]
# The parameters for which a fixture asks for a server as it runs, out of sight of collection.
SERVER_PARAMETERS = (
    "redis",
    "kvrocks",
    "valkey",
    "meilisearch",
    "s3",
    "minio",
    "servers",
    "clustered",
)


def is_listed(file):
    return any(map(file.resolve().is_relative_to, _LISTED))


def includes(item):
    return is_listed(item.path) and not item.get_closest_marker("slow") and not _uses_server(item)


def _uses_server(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(isinstance(value, str) and value in SERVER_PARAMETERS for value in parameters):
        return True
    # The manual is no server, but `make servers` is what installs it.
    return any(name.endswith("_server") or name == "django_manual" for name in item.fixturenames)


@contextmanager
def servers_forbidden():
    """Fails the test that starts a server, or looks for an outside program but openssl."""

    def refuse(*_):
        pytest.fail(
            "A quick test may not use a server or an outside program. "
            "Ask for it through a `*_server` fixture, or mark the test `slow`."
        )

    def which(name, **options):
        return shutil.which(name, **options) if name == "openssl" else refuse()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(servers.Server, "start", refuse)
        # Tests import `find_program` by name, so it is the look-up inside it that is replaced.
        patch.setattr(servers, "shutil", SimpleNamespace(which=which))
        yield
