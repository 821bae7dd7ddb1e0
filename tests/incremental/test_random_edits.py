"""Whatever happens to a site, the index that follows it is the one a first crawl would make."""

import random

import pytest

from tests.support.running import config_for, crawl
from tests.support.site import html, prose, redirect

STEPS = 5


class ChangingSite:
    """Each page has a topic. Pages with one topic are duplicates, far from all others."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.topics = {f"/{n}": (n, 0) for n in range(14)}
        self.parents = {path: self._any(n) for n, path in enumerate(self.topics)}
        self.moves = {}

    def _any(self, among=None):
        return self.random.choice(["/", *list(self.topics)[:among]])

    def change(self):
        path, fresh = self.random.choice(list(self.topics)), self.random.randrange(100, 10**9)
        topic, version = self.topics[path]
        match self.random.choice(["edit", "rewrite", "move", "delete", "copy", "become", "relink"]):
            case "edit":
                self.topics = {
                    p: (t, version + 1 if t == topic else v) for p, (t, v) in self.topics.items()
                }
            case "rewrite":
                self.topics[path] = (fresh, 0)
            case "move":
                self.moves[path] = f"/{fresh}"
                self.topics[f"/{fresh}"] = self.topics.pop(path)
                self.parents = {c: f"/{fresh}" if p == path else p for c, p in self.parents.items()}
            case "delete":
                del self.topics[path]
            case "copy":
                self.parents[f"/{fresh}"] = self._any()
                self.topics[f"/{fresh}"] = self.topics[path]
            case "become":
                self.topics[path] = self.random.choice(list(self.topics.values()))
            case "relink":
                self.parents[path] = self._any()

    def pages(self):
        def page(path, topic, version):
            links = [child for child, parent in self.parents.items() if parent == path]
            body = "".join(f'</p><h2 id="v{n}">Part</h2><p>Version {n}' for n in range(version % 3))
            return html(f"Topic {topic}", *links, text=prose(topic, 200) + body)

        pages = {path: page(path, *topic) for path, topic in self.topics.items()}
        return pages | {"/": page("/", "home", 0)} | {a: redirect(b) for a, b in self.moves.items()}


def contents(crawled, changing):
    """Each document's text with its topic, not its URL: either duplicate may be the kept one."""
    for document in crawled.documents:
        path = "/" + document["url"].rpartition("/")[2]
        yield str(changing.topics.get(path, path)), document["page_block"], document["content"]


@pytest.mark.parametrize("seed", range(2))
def test_replace_keeps_the_index_equal_to_a_fresh_crawl(site, back_end, seed):
    changing = ChangingSite(f"{back_end} {seed}")
    site.etags = bool(seed % 2)
    config = config_for(site, index_strategy="replace", features={"block_split": {"enabled": True}})
    for step in range(STEPS):
        site.pages = changing.pages()
        # Without --force, doubtful pages wait for a recheck: both ways must end alike.
        kept = crawl(config | {"max_removed_fraction": 1}, force=step % 2 == 0)
        fresh = crawl(config | {"index_uid": f"fresh-{step}"})
        assert sorted(contents(kept, changing)) == sorted(contents(fresh, changing))
        for _ in range(4):
            changing.change()
