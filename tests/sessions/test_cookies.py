"""Cookies belong to the job."""

import copy
import pickle
from itertools import count

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response

from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.worker.fetch.cookie_log import CookieLog
from scrapix_scrapy.worker.fetch.cookies import JobCookies
from tests.support.fleet import exit_code, hold, kill
from tests.support.running import ask, config_for, crawl, indexed, wait_until
from tests.support.site import Reply, html, tree

SECRET = "s3cret-cookie"


def with_cookie_from_home(pages):
    return pages | {"/": Reply(pages["/"], headers={"Set-Cookie": f"id={SECRET}"})}


def test_every_worker_sends_the_cookie_that_one_was_given(site, back_end, fleet, stored_cookies):
    site.pages = with_cookie_from_home(tree(60, 59))
    home = hold(site, "/")
    config = config_for(site, concurrency={"max_concurrent_requests": 2})
    config["rate_limit"] = {"per_domain_delay_ms": 20}
    workers = [fleet.in_thread(config | {"user_agents": [name]}) for name in "ab"]
    wait_until(lambda: [job["workers"] for job in ask("jobs")] == [2])
    home.release()
    assert [worker.result(120).error for worker in workers] == [None, None]
    sent = {(hit.headers["User-Agent"], hit.headers["Cookie"]) for hit in site.page_hits[1:]}
    assert sent == {("a", f"id={SECRET}"), ("b", f"id={SECRET}")}
    assert stored_cookies() == b""


def test_cookies_survive_a_kill_and_reach_no_log(site, fleet, stored_cookies, state_dir):
    site.pages = with_cookie_from_home(tree(4, 1))
    held, config = hold(site, "/p2"), config_for(site)
    first = fleet.scrapy(config, {"LOG_LEVEL": "DEBUG"})
    held.wait_until_asked()
    kill(first)
    assert SECRET.encode() in stored_cookies()
    job = ask("jobs")[0]["job_id"]
    shown = f"{ask('status', job)} {ask('report', job)}"
    held.release()
    second = fleet.scrapy(config, {"LOG_LEVEL": "DEBUG"})
    assert exit_code(second) == 0 and len(indexed(config)) == 4
    assert {hit.headers["Cookie"] for hit in site.page_hits[1:]} == {f"id={SECRET}"}
    assert SECRET not in shown + first.log.read_text() + second.log.read_text()
    assert stored_cookies() == b""


def test_a_job_that_max_pages_stopped_keeps_its_newest_cookie_for_the_resume(site, stored_cookies):
    visits = count(1)

    def rotating(page):
        return lambda _: Reply(page, headers={"Set-Cookie": f"visit=v{next(visits)}"})

    site.pages = {path: rotating(page) for path, page in tree(8, 1).items()}
    crawl(config_for(site, max_pages=5))
    assert stored_cookies().count(b'"value"') == 1
    crawl(config_for(site, max_pages=5), resume=True)
    sent = [hit.headers["Cookie"] for hit in site.page_hits]
    assert sent == [None, *(f"visit=v{number}" for number in range(1, 8))]
    assert stored_cookies() == b""


def test_a_cookie_that_comes_after_the_cancel_is_not_kept(site, fleet, stored_cookies):
    site.pages = with_cookie_from_home({"/": html("Home")})
    home = hold(site, "/")
    worker = fleet.in_thread(config_for(site))
    home.wait_until_asked()
    ask("cancel", ask("jobs")[0]["job_id"])
    home.release()
    worker.result(120)
    assert stored_cookies() == b""


class Node:
    """Scrapy's middleware over the job's jars."""

    def __init__(self, table):
        self.middleware, self.log = CookiesMiddleware(), CookieLog(table)
        self.middleware.jars = self.jars = JobCookies()

    def receive(self, header, **meta):
        request = Request("http://127.0.0.1/", meta=meta)
        response = Response(request.url, headers={"Set-Cookie": header})
        self.middleware.process_response(request, response)

    def sends(self, **meta):
        request = Request("http://127.0.0.1/", meta=meta)
        self.middleware.process_request(request)
        return request.headers.get("Cookie", b"").decode()

    def sync(self):
        if changes := self.jars.take_changes():
            self.log.append(changes)
        self.log.read()
        self.jars.apply(self.log.take_unseen())


def two_nodes():
    table = SqliteStore(None).table("site", "cookies")
    return Node(table), Node(table)


def sync(*nodes):
    for node in nodes:
        node.sync()


def test_jars_stay_apart_on_another_worker():
    one, other = two_nodes()
    keys = [None, 1, "1", "None", "login", (1, "a"), b"1", frozenset("ab")]
    for number, key in enumerate(keys):
        one.receive(f"n={number}; Max-Age={10**30}", cookiejar=key)
    one.receive("private=1", dont_merge_cookies=True)
    sync(one, other)
    assert [other.sends(cookiejar=key) for key in keys] == [f"n={n}" for n in range(len(keys))]
    assert other.jars.take_changes() == {} and other.jars.login is None


def test_deletions_are_shared():
    one, other = two_nodes()
    for key in range(4):
        one.receive("a=1", cookiejar=key)
    sync(one, other)
    other.receive("a=; Max-Age=0", cookiejar=0)
    other.jars[1].clear()
    other.jars.pop(2)
    sync(other, one)
    assert [one.sends(cookiejar=key) for key in range(4)] == ["", "", "", "a=1"]


def test_workers_agree_on_the_last_writer_and_a_repeat_is_no_change():
    one, other = two_nodes()
    one.receive("a=1")
    other.receive("a=2")
    sync(one, other, one)
    assert one.sends() == other.sends() == "a=2"
    one.receive("a=2")
    assert one.jars.take_changes() == {}


def test_a_subclass_may_fill_save_and_copy_its_jars():
    one, other = two_nodes()
    one.receive("a=old")
    one.receive("b=saved")
    saved = pickle.loads(pickle.dumps(copy.deepcopy(one.jars)))
    one, other = two_nodes()
    one.receive("a=new")
    sync(one, other)
    other.jars.adopt(saved)
    sync(other, one)
    assert one.sends() == other.sends() == "a=new; b=saved"
