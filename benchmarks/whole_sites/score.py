"""Score main-content extraction on whole sites, beside trafilatura.

python benchmarks/whole_sites/score.py FOLDER [--unseen] [--only SITE...] [--extractors NAME...]

"crawl" serves each site on loopback, and reads the documents that `scrapix crawl` indexed.
"""

import argparse
import json
import re
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote

import trafilatura
from sites import SITES, scramble

import scrapix_scrapy

sys.path.append(str(Path(__file__).parents[1]))
from measuring import SCRAPIX, environment

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


@contextmanager
def served(pages: dict[str, str]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            html = pages.get(unquote(self.path[1:]))
            self.send_response(404 if html is None else 200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write((html or "").encode())

        def log_message(self, *_: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def crawled(pages: dict[str, str]) -> dict[str, str]:
    with served(pages) as url, TemporaryDirectory() as folder:
        config = {
            "start_urls": [url + quote(path) for path in pages],
            "index_uid": "site",
            "max_depth": 0,
            "sitemap": {"enabled": False},
            "features": {"dedup": {"enabled": False}},
        }
        Path(folder, "site.json").write_text(json.dumps(config))
        for command in ("crawl -f site.json", "export -f site.json --output site.jsonl"):
            subprocess.run(
                [SCRAPIX, *command.split()],
                cwd=folder,
                env=environment(SCRAPIX_STATE_DIR=folder),
                check=True,
                capture_output=True,
            )
        with Path(folder, "site.jsonl").open() as lines:
            return {unquote(it["url"])[len(url) :]: it["content"] for it in map(json.loads, lines)}


EXTRACTORS = {
    "crawl": crawled,
    "single page": lambda pages: {
        path: scrapix_scrapy.extract(html, "").content for path, html in pages.items()
    },
    "trafilatura": lambda pages: {
        path: trafilatura.extract(html, include_comments=False) or ""
        for path, html in pages.items()
    },
}


def words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(text.lower()))


def counts_of(found: str, truth: str, code: list[str]) -> Counter[str]:
    ours, theirs, squeezed = words(found), words(truth), "".join(found.split())
    shared = (ours & theirs).total()
    return Counter(
        pages=1,
        found=ours.total(),
        true=theirs.total(),
        shared=shared,
        cut=shared < 0.9 * theirs.total(),
        code=len(code),
        whole=sum("".join(block.split()) in squeezed for block in code),
    )


def print_row(*labels: str, counts: Counter[str]) -> None:
    figures = (
        counts["pages"],
        f"{counts['shared'] / counts['true']:.1%}",
        int(counts["cut"]),
        f"{counts['shared'] / max(counts['found'], 1):.3f}",
        f"{counts['whole'] / counts['code']:.1%}" if counts["code"] else "",
    )
    print("|", " | ".join(map(str, (*labels, *figures))), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where build.py put the sites")
    parser.add_argument("--unseen", action="store_true", help="the sites kept for the end")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--extractors", nargs="+", choices=EXTRACTORS, default=list(EXTRACTORS))
    arguments = parser.parse_args()
    print("| Site | Form | Extractor | Pages | Words kept | Lose a tenth | Precision | Code |")
    totals: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for site in SITES:
        if site.is_unseen != arguments.unseen or site.name not in (arguments.only or [site.name]):
            continue
        pages = site.pages(arguments.folder)
        truths = {path: site.truth(html) for path, html in pages.items()}
        scrambled = {path: scramble(html) for path, html in pages.items()}
        for form, its_pages in (("as shipped", pages), ("scrambled", scrambled)):
            for name in arguments.extractors:
                found, counts = EXTRACTORS[name](its_pages), Counter()
                for path, (text, code) in truths.items():
                    if words(text):
                        counts.update(counts_of(found.get(path, ""), text, code))
                totals[form, name].update(counts)
                print_row(site.name, form, name, counts=counts)
    for (form, name), counts in totals.items():
        print_row("all", form, name, counts=counts)


if __name__ == "__main__":
    main()
