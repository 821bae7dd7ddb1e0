"""Pagefind, with its default settings, over the pages that our crawl indexed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.search.sites import SITES, page_name


def pagefind_results(site, documents, queries, folder):
    """The first five URLs for each query, from Pagefind's own script under Node."""
    pages = folder / f"{site}-pages"
    if not (pages / "pagefind").exists():
        for name in {page_name(each["url"]) + ".html" for each in documents}:
            if (SITES[site] / name).exists():
                (pages / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(SITES[site] / name, pages / name)
        # Some of the sites do not declare their language, which Pagefind does not detect.
        language = site.partition("-")[2] or "en"
        options = "--silent", "--force-language", language, "--site", pages
        subprocess.run([sys.executable, "-m", "pagefind", *options], check=True)
        shutil.copy(pages / "pagefind/pagefind.js", pages / "pagefind/pagefind.mjs")
    command = ["node", Path(__file__).with_suffix(".mjs"), pages / "pagefind"]
    return json.loads(subprocess.check_output(command, input=json.dumps(queries).encode()))
