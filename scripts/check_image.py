"""What check-image.sh runs inside the image. It talks to loopback only."""

import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

HOST, KEY, PAGES = "127.0.0.1", "a-key-for-this-check", 20


def serve_site() -> str:
    folder = Path(tempfile.mkdtemp())
    links = "".join(f'<a href="{n}.html">Page {n}</a> ' for n in range(1, PAGES))
    (folder / "index.html").write_text(f"<title>Home</title><p>Every page: {links}")
    for n in range(1, PAGES):
        (folder / f"{n}.html").write_text(f"<title>Page {n}</title><p>All about topic{n}x.")
    server = ThreadingHTTPServer((HOST, 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{HOST}:{server.server_port}/"


def search_through_the_api(site: str) -> list[dict[str, str]]:
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    env = os.environ | {"HOST": HOST, "PORT": str(port), "SCRAPIX_API_KEY": KEY}
    request = Request(
        f"http://{HOST}:{port}/search",
        json.dumps({"url": site, "q": "topic7x"}).encode(),
        {"X-API-Key": KEY, "Content-Type": "application/json"},
    )
    with subprocess.Popen(["scrapix", "serve"], env=env) as api:
        try:
            for _ in range(120):
                with suppress(ConnectionRefusedError), socket.create_connection((HOST, port)):
                    break
                time.sleep(0.5)
            with urlopen(request) as response:
                return list(json.load(response)["hits"])
        finally:
            api.terminate()


def main() -> None:
    assert (os.getuid(), Path.cwd()) == (10001, Path("/data"))
    site = serve_site()
    status = json.loads(subprocess.check_output(["scrapix", "crawl", site, "--json"]))
    assert (status["status"], status["pages_indexed"]) == ("completed", PAGES), status
    hits = search_through_the_api(site)
    assert hits[0]["url"] == f"{site}7.html", hits
    print(f"As user 10001, the image crawled {PAGES} pages, and its API found the right one.")


if __name__ == "__main__":
    main()
