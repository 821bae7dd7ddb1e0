import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.release import sites

PINNED = Path(__file__).parent / "pinned"
VERSIONS = sorted(folder.name for folder in PINNED.iterdir())


@dataclass
class Stored:
    """What a release stored, unpacked, with what that release showed of it."""

    version: str
    folder: Path
    reports: dict
    """By job."""
    documents: dict
    """By index."""
    api_jobs: dict


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def stored(version, back_end, tmp_path, monkeypatch, request):
    with tarfile.open(PINNED / version / f"{back_end}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("SCRAPIX_STATE_DIR", str(tmp_path / "state"))
    if back_end == "redis":
        client = request.getfixturevalue("on_redis")
        for key, dump in json.loads((tmp_path / "redis.json").read_text()).items():
            client.restore(key, 0, dump.encode("latin-1"))
    return Stored(version, tmp_path, **json.loads((tmp_path / "shown.json").read_text()))


@pytest.fixture
def pinned_site():
    with sites.served(sites.pages()) as site:
        yield site


@pytest.fixture
def released(version):
    """The release's public names, as scripts/pin_public_names.py lists them."""
    return json.loads((PINNED / version / "names.json").read_text())
