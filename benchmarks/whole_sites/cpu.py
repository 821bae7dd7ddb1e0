"""The CPU time of a first crawl, against that of another checkout.

python benchmarks/whole_sites/cpu.py FOLDER CHECKOUT SITE...
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import psutil
from score import SCRAPIX, environment, served
from sites import SITES


def parser_seconds(urls: list[str], checkout: Path) -> float:
    """Of the processes that the crawler starts, which do all its extraction."""
    config = {"start_urls": urls, "max_depth": 0, "features": {"markdown": {"enabled": True}}}
    seconds: dict[int, float] = {}
    with TemporaryDirectory() as folder:
        Path(folder, "site.json").write_text(json.dumps(config))
        crawler = psutil.Popen(
            [SCRAPIX, "crawl", "-f", "site.json"],
            cwd=folder,
            env=environment(SCRAPIX_STATE_DIR=folder, PYTHONPATH=str(checkout)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while crawler.poll() is None:
            with suppress(psutil.Error):
                for child in crawler.children(recursive=True):
                    seconds[child.pid] = sum(child.cpu_times()[:2])
            time.sleep(0.2)
    assert crawler.returncode == 0
    return sum(seconds.values())


def main() -> None:
    folder, other, *names = sys.argv[1:]
    checkouts = Path(other).resolve(), Path(__file__).resolve().parents[2]
    print("| Site | Pages | Seconds, the other | Seconds, this | Ratio |")
    for site in (site for site in SITES if site.name in names):
        pages = site.pages(Path(folder), limit=1000)
        with served(pages) as url:
            urls = [url + quote(path) for path in pages]
            theirs, ours = (parser_seconds(urls, checkout) for checkout in checkouts)
        figures = f"{len(pages)} | {theirs:.1f} | {ours:.1f} | {ours / theirs:.2f}"
        print(f"| {site.name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
