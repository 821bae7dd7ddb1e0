"""Whether a page ten times as large takes about ten times as long to read.

python benchmarks/fidelity_growth.py [BYTES] [--converter markdownify] [--split chunks]
"""

import argparse
import time

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.page import read_page

URL = "https://docs.example/"
SHAPES = {  # What opens the page, and what it then repeats.
    "paragraphs": ("", "<p>Some <b>words</b> and <a href='/a#{n}'>a link</a>.</p>"),
    "headings": ("", "<h2 id=h{n}>Heading</h2><p>Text of it.</p>"),
    "one paragraph": ("<p>", "word_{n} $5 [a \\( *b &lt;c "),
    "bold runs": ("<p>", "<b>word{n}</b>"),
    "code runs": ("<p>", "<code>`{n}</code>"),
    "numbered list": ("<ol>", "<li>Item number {n}</li>"),
    "table": ("<table>", "<tr><td>a{n}</td><td><code>b|c</code></td><td>d</td></tr>"),
    "spans": ("<table>", "<tr><td colspan=1000000 rowspan=1000000>a{n}</td></tr><tr><td>b<td>c"),
    "code blocks": ("", "<pre><span class=line>a = {n}</span><span class=line>b</span></pre>"),
    "tabs": ("", "<b role=tab>Tab {n}</b><div role=tabpanel hidden><p>Its text.</p></div>"),
    "notes": ("", "<div class=note><p class=title>Note</p><p>On <math><mi>x</mi></math></p></div>"),
    "terms": ("<dl>", "<dt>Term {n}</dt><dd>Its meaning.</dd>"),
}


def seconds(opening, unit, size, config):
    html = f"<main>{opening}" + "".join(unit.format(n=n) for n in range(size // len(unit)))
    started = time.process_time()
    if not read_page(html, URL, config).documents:
        raise SystemExit(f"no document for {unit!r}")
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bytes", nargs="?", type=int, default=1_000_000, help="the smaller size")
    parser.add_argument("--converter", choices=["fast", "markdownify"], default="fast")
    parser.add_argument("--split", choices=["block_split", "docsearch", "chunks"])
    arguments = parser.parse_args()
    features = {"metadata": {}, "markdown": {"converter": arguments.converter}}
    features |= {arguments.split: {}} if arguments.split else {}
    config = CrawlConfig(start_urls=[URL], features=features)
    seconds(*SHAPES["table"], 1000, config)  # Imports are not part of the measure.
    for name, shape in SHAPES.items():
        small, large = (seconds(*shape, arguments.bytes * times, config) for times in (1, 10))
        print(f"{name:14} {small:6.2f} s {large:6.2f} s  x{large / small:.1f}", flush=True)


if __name__ == "__main__":
    main()
