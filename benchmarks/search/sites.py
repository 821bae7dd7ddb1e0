"""The six sites, their documents and their queries."""

import csv
import json
import random
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.measuring import SCRAPIX, environment
from tests.support.servers import NginxServer

DOCS = Path("/usr/share/doc")
SITES = {
    "django": DOCS / "python-django-doc/html",
    "python": DOCS / "python3.11/html",
    "postgresql": DOCS / "postgresql-doc-15/html",
    "git": DOCS / "git-doc",
    "handbook-de": DOCS / "debian-handbook/html/de-DE",
    "handbook-zh": DOCS / "debian-handbook/html/zh-CN",
}
SEED = 20


class Labelled(NamedTuple):
    site: str
    kind: str
    query: str
    pages: list[str]


def queries(half):
    """`seen` or `unseen`: a seeded draw that halves each kind of query on each site."""
    with Path(__file__).with_name("queries.tsv").open(encoding="utf-8") as file:
        rows = [
            Labelled(**row | {"pages": row["pages"].split()})
            for row in csv.DictReader(file, delimiter="\t")
        ]
    random.Random(SEED).shuffle(rows)
    rows.sort(key=lambda row: (row.site, row.kind))
    return rows[("seen", "unseen").index(half) :: 2]


def page_name(url):
    """As the labels spell it."""
    path = urlsplit(url).path
    return (path + "index" * path.endswith("/")).lstrip("/").removesuffix(".html")


def documents(site, folder):
    """What a crawl with default settings gives, less the general indexes. It is made once."""
    saved = folder / f"{site}.jsonl"
    if not saved.exists():
        with NginxServer(folder / "nginx", SITES[site]) as nginx:
            config = folder / f"{site}.json"
            keys = {"start_urls": [nginx.url + "/"], "url_patterns": {"exclude": ["**/genindex*"]}}
            config.write_text(json.dumps(keys))
            state = environment(SCRAPIX_STATE_DIR=str(folder / "state"))
            crawl = [SCRAPIX, "crawl", "-f", config, "--concurrency", "16", "--silent"]
            for command in (crawl, [SCRAPIX, "export", "-f", config, "--output", saved]):
                subprocess.run(command, check=True, env=state)
    with saved.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
