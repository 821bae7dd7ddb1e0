"""A site on loopback that a test can edit, and that notes what it is asked."""

import hashlib
import random
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def prose(seed, words=80):
    """Text that is the same for one seed, and unlike that of any other."""
    pick = random.Random(seed)
    return " ".join(f"w{pick.randrange(100_000)}" for _ in range(words))


def html(title, *links, text=None, head=""):
    nav = "".join(f'<a href="{escape(link)}">link</a> ' for link in links)
    text = prose(title) if text is None else text
    return (
        f"<!doctype html><html><head><title>{title}</title>{head}</head>"
        f"<body><nav>{nav}</nav><main><p>{text}</p></main></body></html>"
    )


@dataclass
class Reply:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    content_type: str | None = "text/html; charset=utf-8"
    wait: float = 0


def redirect(location, status=301):
    return Reply(status=status, headers={"Location": location})


def in_turn(*replies):
    """A page that gives each reply once, and the last from then on."""
    remaining = list(replies)
    return lambda _: remaining.pop(0) if len(remaining) > 1 else remaining[0]


@dataclass
class Hit:
    method: str
    path: str
    headers: Message
    body: bytes
    at: float
    status: int = 0
    client: str = ""


class Site:
    """`pages` maps a path, query included, to HTML, a Reply, or a function of the Hit."""

    def __init__(self, pages=None, *, host="127.0.0.1", etags=True, certificate=None):
        self.pages = dict(pages or {})
        self.fallback = Reply("not found", 404)
        self.etags = etags
        self.hits = []
        self._server = _Server((host, 0), _Handler)
        self._server.site = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://{host}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __truediv__(self, path):
        return self.url + "/" + path.removeprefix("/")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def page_hits(self):
        lists = ("/robots.txt", "/sitemap.xml", "/llms.txt")
        return [hit for hit in self.hits if hit.path not in lists]

    @property
    def asked(self):
        """The paths of the pages that were asked for, in order."""
        return [hit.path for hit in self.page_hits]

    def reply_to(self, hit):
        self.hits.append(hit)
        reply = self.pages.get(hit.path, self.fallback)
        reply = reply(hit) if callable(reply) else reply
        return reply if isinstance(reply, Reply) else Reply(reply)


def tree(size, fan_out=5):
    """Pages that only their parent links to: losing one loses all below it."""

    def path(number):
        return f"/p{number}" if number else "/"

    def children(number):
        return range(number * fan_out + 1, min(number * fan_out + fan_out + 1, size))

    return {path(n): html(f"Page {n}", *map(path, children(n))) for n in range(size)}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        # The base class would look the host's name up.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def do_GET(self):
        at, site = time.monotonic(), self.server.site
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hit = Hit(self.command, self.path, self.headers, sent, at, client=self.client_address[0])
        reply = site.reply_to(hit)
        time.sleep(reply.wait)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Type": reply.content_type, **reply.headers}
        hit.status = reply.status
        if site.etags and reply.status == 200:
            headers["ETag"] = f'"{hashlib.sha1(body).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                hit.status, body = 304, b""
        self.send_response(hit.status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_DELETE = do_POST = do_PUT = do_PATCH = do_GET

    def log_message(self, *_):
        pass
