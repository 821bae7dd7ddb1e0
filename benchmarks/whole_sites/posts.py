"""Articles for the blogs and the shop, from the sections of the Debian Administrator's Handbook."""

import json
import random
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

TOPICS = ["Packages", "Network", "Security", "Desktop", "Servers", "Community"]


@dataclass
class Post:
    slug: str
    title: str
    date: str
    topic: str
    html: str
    comments: list[str]


def posts(handbook: Path, count: int = 60) -> list[Post]:
    """Of 3 to 25 paragraphs and code blocks. Later paragraphs serve as readers' comments."""
    chance, found = random.Random(1), []
    for path in sorted(handbook.glob("sect.*.html")):
        tree = LexborHTMLParser(path.read_text())
        blocks = tree.css("div.section > div.para, div.section > pre")
        length = min(chance.randint(3, 25), len(blocks))
        if length < 3:
            continue
        html = "\n".join(
            f"<pre><code>{escape(node.text().strip())}</code></pre>"
            if node.tag == "pre"
            else f"<p>{escape(' '.join(node.text().split()))}</p>"
            for node in blocks[:length]
        )
        rest = [" ".join(node.text().split()) for node in blocks[length:] if node.tag == "div"]
        number = len(found)
        found.append(
            Post(
                path.stem.removeprefix("sect.").replace(".", "-"),
                tree.css_first("title").text().split(None, 1)[-1],
                f"{2020 + number % 3}-{1 + number % 12:02}-{1 + number % 28:02}",
                chance.choice(TOPICS),
                html,
                rest[: chance.randint(0, 6)],
            )
        )
    return found[:count]


def as_json(found: list[Post]) -> str:
    return json.dumps([asdict(post) for post in found])
