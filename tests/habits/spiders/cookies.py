"""Cookies and logins."""

from urllib.parse import parse_qs

from scrapy import FormRequest, Request

from tests.habits.habit import FollowsLinks, Habit, linked
from tests.support.site import Reply, html


def members_site():
    def home(hit):
        return html("Members", "/a", "/b") if hit.headers["Cookie"] else html("Log in")

    def log_in(hit):
        [user] = parse_qs(hit.body.decode())["user"]
        return Reply(status=302, headers={"Location": "/", "Set-Cookie": f"user={user}; Path=/"})

    def private(hit):
        return html(hit.headers["Cookie"]) if hit.headers["Cookie"] else Reply(status=403)

    return {"/": home, "/login": log_in, "/a": private, "/b": private}


def cookie_site():
    return linked("/a", "/b") | {"/": Reply(html("Home", "/a"), headers={"Set-Cookie": "id=1"})}


class LoginRedirectsHome(Habit):
    pages = staticmethod(members_site)
    expected_items = 2
    evidence = "Cookie: user=ann"

    def parse(self, response):
        form = {"user": "ann"}
        yield FormRequest(self.site + "/login", self.members, formdata=form, dont_filter=True)

    def members(self, response):
        yield from response.follow_all(css="a", callback=self.leaf)


class TwoCookieJars(Habit):
    pages = staticmethod(members_site)
    expected_items = 2
    evidence = "Cookie: user=bob"

    async def start(self):
        for user in ("ann", "bob"):
            options = {"formdata": {"user": user}, "meta": {"cookiejar": user}}
            yield FormRequest(self.site + "/login", dont_filter=True, **options)

    def parse(self, response):
        jar = {"cookiejar": response.meta["cookiejar"]}
        yield response.follow("/a", self.whose, meta=jar, dont_filter=True)

    def whose(self, response):
        title = response.css("title::text").get()
        yield self.record(response, key=response.meta["cookiejar"], title=title)


class RequestCookies(Habit):
    expected_items = 1
    evidence = "Cookie: own=1"

    def parse(self, response):
        yield response.follow("/a", self.next_page, cookies={"own": "1"})

    def next_page(self, response):
        cookies = [{"name": "elsewhere", "value": "2", "path": "/other"}]
        yield Request(self.site + "/b", self.leaf, cookies=cookies)


class SetCookieIsVisible(Habit):
    pages = staticmethod(cookie_site)
    expected_items = 1
    evidence = "id=1"

    def parse(self, response):
        yield self.record(response, header=response.headers["Set-Cookie"].decode())


class CookieExpires(FollowsLinks):
    expected_items = 3
    evidence = "Cookie: id=1"

    @staticmethod
    def pages():
        expired = {"Set-Cookie": "id=; Max-Age=0"}
        return cookie_site() | {"/a": Reply(html("A", "/b"), headers=expired)}


class DontMergeCookies(FollowsLinks):
    pages = staticmethod(cookie_site)
    link_meta = {"dont_merge_cookies": True}
    expected_items = 2


class CookiesDisabled(FollowsLinks):
    pages = staticmethod(cookie_site)
    custom_settings = {"COOKIES_ENABLED": False}
    expected_items = 2
