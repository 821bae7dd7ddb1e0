"""A site with a login form, CSRF tokens and sessions that a test can end."""

import gzip
import secrets
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl

from tests.support.running import config_for
from tests.support.site import Reply, redirect

USER, PASSWORD = "ada-the-user", "pä55 w&rd-s3cret"
FORM = """<html><head><title>Log in</title></head><body>
<form action="/search"><input name="q"></form>
<form action="/join" method="post"><input name="user"><input name="pass"><input name="again"></form>
<form action="{action}" method="{method}"><input type="hidden" name="csrf" value="{token}">
<input name="user"><input type="password" name="pass"><button name="do" value="in">Go</button>
</form></body></html>"""


class Members:
    """A visitor who is not logged in gets a new session cookie, with what `refusal` says."""

    def __init__(self, site, pages, refusal="redirect"):
        self.site, self.pages, self.refusal = site, pages, refusal
        self.action, self.method = "/session", "post"
        self.tokens, self.sessions, self.logins = {}, set(), 0
        self.expire_at = set()
        site.fallback = self.page
        site.pages = {
            "/robots.txt": Reply(status=404),
            "/session": self.submit,
            "/gate": redirect("/login?from=gate", 302),
        }

    def config(self, password=PASSWORD, **keys):
        form = {"url": self.site / "/login", "fields": {"user": USER, "pass": password}}
        return config_for(self.site, auth={"form": form}, **keys)

    @property
    def posts(self):
        return [hit for hit in self.site.hits if hit.method == "POST"]

    def session_of(self, hit):
        cookie = SimpleCookie(hit.headers["Cookie"] or "").get("sid")
        return cookie and cookie.value

    def form(self):
        session, token = secrets.token_hex(), secrets.token_hex()
        self.tokens[session] = token
        body = FORM.format(action=self.action, method=self.method, token=token)
        headers = {"Set-Cookie": f"sid={session}; Path=/", "Content-Encoding": "gzip"}
        return Reply(gzip.compress(body.encode()), headers=headers)

    def submit(self, hit):
        sent = dict(parse_qsl(hit.body.decode()))
        if sent.pop("csrf", "") != self.tokens.get(self.session_of(hit)):
            return Reply("bad token", 403)
        if sent != {"user": USER, "pass": PASSWORD, "do": "in"}:
            return self.form()
        self.logins += 1
        self.sessions.add(session := secrets.token_hex())
        return Reply(status=303, headers={"Location": "/", "Set-Cookie": f"sid={session}; Path=/"})

    def refuse(self, hit):
        if self.refusal == "form":
            return self.form()
        headers = {"Set-Cookie": f"sid={secrets.token_hex()}; Path=/"}
        if self.refusal == "401":
            return Reply("who are you?", 401, headers)
        location = "/gate" if self.refusal == "gate" else f"/login?next={hit.path}"
        return Reply(status=302, headers=headers | {"Location": location})

    def log_out(self, hit):
        self.sessions.discard(self.session_of(hit))
        return self.refuse(hit)

    def page(self, hit):
        if hit.path.startswith("/login"):
            return self.form()
        if hit.path in self.expire_at:
            self.expire_at.discard(hit.path)
            self.sessions.clear()
        if self.session_of(hit) not in self.sessions:
            return self.refuse(hit)
        page = self.pages.get(hit.path, Reply("not found", 404))
        return page(hit) if callable(page) else page
