"""Whether pathological markdown of ten times the size takes about ten times as long to chunk.

python benchmarks/chunking_growth.py [--shape NAME] [--runs 3]

The smaller text has 10 KB, or more where that is too quick to measure. It is timed ten times over,
so that both sides last as long and meet the same noise.
"""

import argparse
import gc
import math
import time

from scrapix_scrapy.config.features import Chunks
from scrapix_scrapy.content.split.chunks import chunk_documents
from scrapix_scrapy.parsing.process import OBJECTS_BETWEEN_COLLECTIONS

GOAL = 12
LEAST_SECONDS = 0.02
PAGE = {"url": "https://docs.example/", "title": "Page"}


def repeated(unit, opening="", closing=""):
    return lambda size: opening + unit * (size // len(unit)) + closing


def nested(opening, closing, before=""):
    def shape(size):
        count = size // len(opening + closing)
        return before + opening * count + "a" + closing * count

    return shape


def growing(line):
    """Each line is longer than the last, so there are as many as the square root of the size."""
    return lambda size: "".join(map(line, range(1, math.isqrt(2 * size))))


SHAPES = {
    "paragraphs": repeated("Some *words* and [a link](/a).\n\n"),
    "one line": repeated("word "),
    "one word": repeated("a"),
    "one paragraph": repeated("a line\n"),
    "spaces": repeated(" ", "a", "b"),
    "blank lines": repeated(" \n", "a\n", "b"),
    "bare headings": repeated("## h\n"),
    "short sections": repeated("## h\na\n"),
    "underlined heading": repeated("a line\n", closing="===\n"),
    "long heading": repeated("word, ", "# "),
    "heading of brackets": repeated("[a](", "# "),
    "heading of images": repeated("![", "# "),
    "heading of emphasis": nested("*a **b ", " b** a*", "# "),
    "heading of entities": repeated("&a", "# "),
    "heading of hashes": repeated("# ", "# a"),
    "open brackets": repeated("["),
    "open links": repeated("[a](<b"),
    "nested brackets": nested("[", "]"),
    "open emphasis": repeated("*a _b "),
    "backticks": growing(lambda n: "`" * n + "a"),
    "definitions": repeated("[a]: /b\n"),
    "open definition": repeated("a line\n", "["),
    "open title": repeated("a line\n", '[a]: /b "'),
    "open titles": repeated('[a]: /b\n"c\n'),
    "open labels": repeated("[a\n\n"),
    "definitions in a quote": repeated("> [a]: /b\n"),
    "deep quote": repeated("> ", closing="a"),
    "deeper quotes": growing(lambda n: ">" * n + " a\n"),
    "lazy quote": repeated("a line\n", "> > > a\n"),
    "quotes cut short": repeated("> # a\nb\n"),
    "quoted fences": repeated("> ```\nb\n"),
    "list": repeated("- item\n"),
    "empty items": repeated("-\n"),
    "changing markers": repeated("- a\n+ b\n"),
    "deep list": repeated("- ", closing="a"),
    "deeper items": growing(lambda n: " " * (n - n % 2) + "- a\n"),
    "quotes in items": repeated("- > a\nb\n"),
    "long item": repeated("  a line\n\n", "- a\n\n"),
    "open fence": repeated("code\n", "```\n"),
    "fences": repeated("```\na\n```\n"),
    "indented code": repeated("    code\n\n"),
    "long table": repeated("|a|b|\n", "|a|b|\n|-|-|\n"),
    "wide table": lambda size: "\n".join(cell * (size // 6) for cell in ("|a", "|-", "|b")),
    "wide rows": repeated("|b" * 1000 + "\n", "|a" * 1000 + "\n" + "|-" * 1000 + "\n"),
    "sparse table": lambda size: "\n".join(it * (size // 6) for it in ("|a", "|-", "b\n")),
    "sparse tables": repeated("|a" * 100 + "\n" + "|-" * 100 + "\n" + "b\n" * 100 + "\n"),
    "escaped pipes": repeated("\\|", "|a|\n|-|\n|"),
    "rules": repeated("***\n"),
    "front matter": repeated("a: b\n", "---\n"),
}


def seconds(markdown):
    started = time.process_time()
    chunks = chunk_documents(PAGE, markdown, [], Chunks().max_chars, is_markdown=True)
    if not sum(1 for _ in chunks):
        raise SystemExit(f"no chunk for {markdown[:40]!r}")
    return time.process_time() - started


def compare(shape, runs):
    size = 10_000
    while seconds(shape(size)) < LEAST_SECONDS and size < 1_000_000:
        size *= 2
    small, large, pairs = shape(size), shape(10 * size), []
    for _ in range(runs):
        gc.collect()
        pairs.append((sum(seconds(small) for _ in range(10)) / 10, seconds(large)))
    return size, *map(min, zip(*pairs, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    arguments = parser.parse_args()
    seconds("# Imports are not part of the measure")
    # As in a parser process, which is where a crawl makes its chunks.
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    ratios = []
    for name in arguments.shape or SHAPES:
        size, small, large = compare(SHAPES[name], arguments.runs)
        ratios.append(large / small)
        print(
            f"{name:22} {size // 1000:5} KB {small:6.3f} s {large:6.3f} s  x{ratios[-1]:.1f}",
            flush=True,
        )
    print(f"{len(ratios)} shapes: x{min(ratios):.1f} to x{max(ratios):.1f}; the goal is x{GOAL}")


if __name__ == "__main__":
    main()
