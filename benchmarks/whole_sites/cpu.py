"""The CPU time of a first crawl, with a learnt template and with each page judged alone.

python benchmarks/whole_sites/cpu.py FOLDER SITE...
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


def parser_seconds(urls: list[str], *, learns: bool) -> float:
    """Of the processes that the crawler starts, which do all its extraction."""
    config = {
        "start_urls": urls,
        "max_depth": 0,
        "content": {"learn_template": learns},
        "features": {"markdown": {"enabled": True}},
    }
    seconds: dict[int, float] = {}
    with TemporaryDirectory() as folder:
        Path(folder, "site.json").write_text(json.dumps(config))
        crawler = psutil.Popen(
            [SCRAPIX, "crawl", "-f", "site.json"],
            cwd=folder,
            env=environment(SCRAPIX_STATE_DIR=folder),
            stderr=subprocess.DEVNULL,
        )
        while crawler.poll() is None:
            with suppress(psutil.Error):
                for child in crawler.children(recursive=True):
                    seconds[child.pid] = sum(child.cpu_times()[:2])
            time.sleep(0.05)
    assert crawler.returncode == 0
    return sum(seconds.values())


def main() -> None:
    print("| Site | Pages | Seconds, alone | Seconds, template | Ratio |")
    for site in (site for site in SITES if site.name in sys.argv[2:]):
        pages = site.pages(Path(sys.argv[1]), limit=1000)
        with served(pages) as url:
            urls = [url + quote(path) for path in pages]
            alone, learnt = (parser_seconds(urls, learns=each) for each in (False, True))
        print(f"| {site.name} | {len(pages)} | {alone:.1f} | {learnt:.1f} | {learnt / alone:.2f} |")


if __name__ == "__main__":
    main()
