"""The first crawl after an upgrade, on a site of which the release kept some boilerplate."""

import tarfile

import pytest

from tests.release import sites
from tests.release.conftest import PINNED
from tests.release.themed_site import BANNER, CONFIGS, PAGES, TEXTS
from tests.support.running import crawl, indexed, path_of


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_it_trips_neither_the_guard_nor_the_outage_rule(config, tmp_path, monkeypatch):
    with tarfile.open(PINNED / "0.1.0/themed.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("SCRAPIX_STATE_DIR", str(tmp_path / "state"))
    before = indexed(config)
    assert len(before) == len(TEXTS) and all(BANNER in each["content"] for each in before)

    with sites.served(PAGES):
        upgraded = crawl(config)
        assert upgraded.counts == {"changed": len(TEXTS)}
        assert {path_of(each["url"]): each["content"] for each in upgraded.documents} == TEXTS
        assert crawl(config).counts == {"unchanged": len(TEXTS)}
