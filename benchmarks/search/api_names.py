"""Whether an API's name lands on its anchor: `python -m benchmarks.search.api_names FOLDER`.

The reference is the general index of Django's and of Python's manual, which the crawl leaves out.
A name as listed, such as `close`, is right at any place that the index gives for it. With its
class or module before it, such as `Cursor.close`, fewer places are.
"""

import argparse
import random
import re
from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from benchmarks.search.relevance import filled_index, sections
from benchmarks.search.sites import SEED, SITES, page_name
from tests.support.servers import MeilisearchServer

GENERAL_INDEXES = {"django": "genindex.html", "python": "genindex-all.html"}
# Entries for a subject, a term of the glossary or a rule of the grammar name no API.
NOT_AN_API = re.compile(r"index-\d+|term-.*|grammar-token-.*|")


def listed_names(site):
    """For names as listed, and for qualified ones: the pages and ids at which each is."""
    plain, qualified = defaultdict(set), defaultdict(set)
    tree = LexborHTMLParser((SITES[site] / GENERAL_INDEXES[site]).read_text())
    for item in tree.css("table.indextable td > ul > li"):
        label = next(filter(None, (node.text(strip=True) for node in item.iter(include_text=True))))
        name = label.partition(" (")[0].removesuffix("()")
        for link in item.css("a[href]") if " " not in name else ():
            path, _, anchor = unquote(link.attributes["href"]).partition("#")
            # An entry such as "setting" lists others under it, whose ids do not end with it.
            is_own = letters(anchor).endswith(letters(name)) or name.startswith("-")
            if letters(name) and is_own and not NOT_AN_API.fullmatch(anchor):
                plain[name].add((page_name(path), anchor))
                if anchor.endswith(f".{name}"):
                    qualified[".".join(anchor.split(".")[-2:])].add((page_name(path), anchor))
    return {"as listed": plain, "qualified": qualified}


def letters(text):
    return re.sub(r"[\W_]", "", text).lower()


@cache
def positions(site, page):
    """For each id, how much text comes before it. Ids with no text between them are one place."""
    tree = LexborHTMLParser((SITES[site] / f"{page}.html").read_text())
    found, length = {}, 0
    for node in tree.body.traverse(include_text=True):
        if node.is_text_node:
            length += len(node.text_content.strip())
        elif node.is_element_node:
            if node.tag == "h1":
                found.setdefault(None, length)
            if node.id:
                found.setdefault(node.id, length)
    return found


def is_right(site, section, places):
    page = page_name(section["url"])
    wanted = [anchor for name, anchor in places if name == page]
    at = positions(site, page) if wanted else {}
    return any(at.get(section["anchor"], -1) == at.get(anchor) for anchor in wanted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as for benchmarks.search.relevance")
    parser.add_argument("--meilisearch", action="store_true", help="and not the embedded index")
    parser.add_argument("--sample", type=int, default=500, help="names of each kind from each site")
    parser.add_argument("--half", choices=["seen", "unseen"], default="seen")
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    with ExitStack() as stack:
        server = arguments.meilisearch and stack.enter_context(
            MeilisearchServer(folder / "meilisearch")
        )
        for site in GENERAL_INDEXES:
            index = stack.enter_context(filled_index(site, folder, server))
            for kind, places in listed_names(site).items():
                names = random.Random(SEED).sample(sorted(places), len(places))
                names = names[arguments.half == "unseen" :: 2][: arguments.sample]
                right = 0
                for name in names:
                    found = sections(index, name, 1)
                    if found and is_right(site, found[0], places[name]):
                        right += 1
                    elif arguments.misses:
                        print(f"  {name} wants {min(places[name])}: {found and found[0]['url']}")
                print(f"{site}, {kind}: {right} of {len(names)} (the index has {len(places):,})")


if __name__ == "__main__":
    main()
