"""A site of any size, on 100 loopback addresses, for the benchmarks of scale."""

import random
from itertools import accumulate
from pathlib import Path

from tests.support.servers import NginxServer

HOSTS = [f"127.0.1.{number}" for number in range(1, 101)]
WORDS = [f"w{number}" for number in range(50_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
SECTIONS = 50


def path_of(number):
    return f"/guide/section-{number % SECTIONS}/page-{number}.html" if number else "/index.html"


def write_site(root, pages, *, parts=4, menu=15, others=10):
    """Pages with parts of 100 words, and links to five children, a menu and some other pages."""
    pick, pages_a_host = random.Random(1), pages // len(HOSTS)
    for host in HOSTS:
        for section in range(SECTIONS):
            Path(f"{root}/{host}/guide/section-{section}").mkdir(parents=True)
        for number in range(pages_a_host):
            children = range(5 * number + 1, min(5 * number + 6, pages_a_host))
            targets = [*children, *range(menu), *pick.choices(range(pages_a_host), k=others)]
            links = "".join(f'<a href="{path_of(each)}">Page {each}</a>' for each in targets)
            heading = f"Page {number} of {host}"
            texts = (" ".join(pick.choices(WORDS, cum_weights=ZIPF, k=100)) for _ in range(parts))
            body = "".join(f"<h2>Part {at}</h2><p>{text}</p>" for at, text in enumerate(texts))
            Path(f"{root}/{host}{path_of(number)}").write_text(
                f"<title>{heading} | Guide</title><nav>{links}</nav>"
                f"<main><h1>{heading}</h1>{body}</main>"
            )


def serve_site(folder, root):
    """An nginx that is yet to be started, and the start URLs."""
    nginx = NginxServer(folder, root / "$host")
    nginx.directives = "".join(f"listen {host}:{nginx.port}; " for host in HOSTS)
    return nginx, [f"http://{host}:{nginx.port}{path_of(0)}" for host in HOSTS]
