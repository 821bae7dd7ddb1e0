"""Crawl the small site beside this file, or a URL, and search it. `make demo` runs this."""

import json
import shlex
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SITE = Path(__file__).parent / "site"
SCRAPIX = Path(sys.executable).with_name("scrapix")
STATE = ("--state-dir", ".demo/state")


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def scrapix(*arguments):
    print(f"\n$ scrapix {shlex.join(arguments)}", flush=True)
    if code := subprocess.call([SCRAPIX, *arguments, *STATE]):
        sys.exit(code)


def crawl_the_sample():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # The port differs each time, so the pages are indexed under a name that does not.
        local = f"http://127.0.0.1:{server.server_port}/"
        rewrite = {"from": local, "to": "https://sourdough.example/"}
        config = Path(".demo/sample.json")
        config.parent.mkdir(exist_ok=True)
        config.write_text(json.dumps({"start_urls": [local], "url_rewrite": rewrite}))
        scrapix("crawl", "-f", str(config))
    scrapix("search", "feeding a starter", "-f", str(config))


def crawl(url):
    index = ("--index-uid", "demo")
    scrapix("crawl", url, "--max-pages", "100", *index)
    export = [SCRAPIX, "export", *index, "--output", "-", *STATE]
    lines = subprocess.run(export, capture_output=True, check=True).stdout.splitlines()
    titles = [json.loads(line).get("title", "") for line in lines] or [""]
    scrapix("search", " ".join(titles[-1].split()[:2]).lstrip("-"), "--limit", "3", *index)


if __name__ == "__main__":
    crawl(sys.argv[1]) if sys.argv[1:] else crawl_the_sample()
