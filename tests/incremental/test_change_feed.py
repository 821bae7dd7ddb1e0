"""`scrapix export --since`, over real crawls."""

import json

import pytest

from tests.support.running import ask, config_for, crawl, path_of, save
from tests.support.site import html, prose

CHUNKS = {"chunks": {}}


def manual(edits=(), links=()):
    parts = (f"<h2 id=s{n}>Part {n}</h2><p>{prose(n)}{' newer' * (n in edits)}" for n in range(13))
    return html("Manual", *links, text="".join(parts))


class Store:
    """Follows the feed as the guide says to."""

    def __init__(self, folder, config, *options):
        self.folder, self.config, self.options = folder, config, options
        self.job = crawl(config).status["job_id"]
        self.rows = {row["id"]: row for row in self.export()}

    def export(self, *options):
        file, output = save(self.folder, self.config), self.folder / "rows.jsonl"
        ask("export", "-f", file, "--format", "rag", "--output", output, *self.options, *options)
        rows = map(json.loads, output.read_text().splitlines())
        return [row | {"timestamp": None} for row in rows]

    def follow(self):
        """The operations that it took to equal a new export."""
        since, self.job = self.job, crawl(self.config).status["job_id"]
        operations = []
        for line in self.export("--since", since):
            operations.append(line.pop("op"))
            self.rows = {
                key: row
                for key, row in self.rows.items()
                if operations[-1] == "upsert"
                or line["id"] not in (key, row["metadata"].get("page_id"))
            } | ({line["id"]: line} if operations[-1] == "upsert" else {})
        assert self.rows == {row["id"]: row for row in self.export()}
        return operations


@pytest.mark.parametrize(
    ("features", "options"),
    [(CHUNKS, ()), (CHUNKS | {"docsearch": {}}, ()), ({"markdown": {}}, ("--by", "chunk"))],
)
def test_a_changed_chunk_is_one_upsert(site, tmp_path, features, options):
    site.pages = {"/": manual(links=["/a"]), "/a": html("A")}
    store = Store(tmp_path, config_for(site, features=features), *options)
    assert len(store.rows) == 14

    site.pages["/"] = manual([6], ["/a"])
    assert store.follow() == ["delete", "upsert"]

    # With no undo log, more is sent.
    site.pages = {"/": manual([7], ["/a"])}
    store.config["archive"] = {"enabled": False}
    assert 2 <= store.follow().count("upsert") <= (3 if features == CHUNKS else 13)
    assert len(store.rows) == 13


def test_a_page_that_stops_matching_the_filter_leaves_the_store(site, tmp_path):
    site.pages = {"/": html("Home", "/a", "/b"), "/a": html("A"), "/b": html("B")}
    current = {"match": "/a", "fields": {"version": "current"}}
    config = config_for(site, features=CHUNKS, sections=[current])
    store = Store(tmp_path, config, "--filter", "version = current")
    assert [path_of(row["url"]) for row in store.rows.values()] == ["/a"]

    current["match"] = "/b"
    store.follow()
    assert [path_of(row["url"]) for row in store.rows.values()] == ["/b"]
