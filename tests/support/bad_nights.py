"""Seeded sites that are edited every day and have an outage every night, and their crawls."""

import random
import uuid
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from urllib.parse import quote

from tests.support.running import Crawled
from tests.support.site import Reply, Site, html, redirect

# For each language: its letters, what stands between its words, and a notice.
LANGUAGES = {
    "en": ("etaoinshrdlucmfw", " ", "We are checking your browser. Please try again later."),
    "ru": ("оеаинтсрвлкмдпуя", " ", "На сайте идут технические работы. Зайдите позже."),  # noqa: RUF001
    "ar": ("المنويهربتكعدسفق", " ", "الموقع تحت الصيانة حاليا يرجى المحاولة لاحقا"),
    "zh": ([chr(0x4E00 + 7 * n) for n in range(600)], "", "系统正在维护。请稍后再试。"),
    "th": ("กขคงจชดตทนบปพมยรลวสหอะาเ", "", "ระบบกำลังปิดปรับปรุง กรุณาลองใหม่ภายหลัง"),
}
# These are recognised on one or two pages as well.
SHORT_WALLS = ("challenge", "sign-in", "noindex", "canonical", "empty", "503")
WALLS = (*SHORT_WALLS, "long", "redirect", "redirect with id", "redirect home", "redirect away")
EDITS = ("small", "rewrite", "retitle", "redesign", "shrink", "add", "delete", "move")
MAX_PENDING_REMOVALS = 2
LONG_TEXT = 300


@dataclass(frozen=True)
class Page:
    title: str
    text: str
    parent: str


class Nights:
    """One site, of one host or several, and the index that follows it."""

    def __init__(self, seed, **config):
        self.random = pick = random.Random(seed)
        self.language = pick.choice(list(LANGUAGES))
        letters, self._space, self._notice = LANGUAGES[self.language]
        self._words = ["".join(pick.choices(letters, k=pick.randint(2, 6))) for _ in range(2000)]
        self._stack, etags = ExitStack(), pick.random() < 0.5
        hosts = pick.choice([1, 1, 3])
        self.sites = [self._stack.enter_context(Site(etags=etags)) for _ in range(hosts)]
        self._other = self._stack.enter_context(Site(host="127.0.0.2"))
        self.homes = [site / "" for site in self.sites]
        self.config = config | {
            "start_urls": self.homes,
            "index_strategy": pick.choice(["update", "replace"]),
        }
        self.pages = {home: Page(self._prose(3), self._prose(), "") for home in self.homes}
        self._moves, self._indexed, self._late = {}, {}, Counter()
        self._last_walled = set()
        self.seen = Counter()
        self._id_form = pick.randrange(4)
        for _ in range(pick.randint(9, 14)):
            self._add()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, count):
        """Gives what is wrong after each of `count` bad nights, and after the calm ones around."""
        yield from self._crawl("first crawl", {})
        for number in range(count):
            edits = self.random.sample(EDITS, self.random.randint(0, 3))
            for edit in edits:
                self._edit(edit)
                self.seen[f"edit: {edit}"] += 1
            kind, walls = self._outage()
            self.seen[f"wall: {kind}"] += 1
            yield from self._crawl(f"night {number}, {edits}, {kind} on {len(walls)}", walls)
        for _ in range(2):
            yield from self._crawl("calm night", {})
        if self._indexed.keys() != self.pages.keys():
            yield f"at the end, these differ: {self._indexed.keys() ^ self.pages.keys()}"

    def _prose(self, words=120):
        # As in a real language, a few words make up much of every text.
        weights = [1 / rank for rank in range(1, len(self._words) + 1)]
        return self._space.join(self.random.choices(self._words, weights, k=words))

    def _site_of(self, url):
        return next(site for site in self.sites if url.startswith(site / ""))

    def _add(self, page=None):
        parent = page.parent if page else self.random.choice(list(self.pages))
        url = self._site_of(parent) / f"page-{self.random.randrange(10**6)}"
        self.pages[url] = page or Page(self._prose(3), self._prose(), parent)
        return url

    def _edit(self, kind):
        pages, pick = self.pages, self.random
        url = pick.choice(list(pages))
        if kind == "small":
            pages[url] = replace(pages[url], text=f"{pages[url].text} {self._prose(4)}")
        elif kind == "shrink":
            pages[url] = replace(pages[url], text=self._prose(15))
        elif kind == "rewrite":
            for each in pick.sample(list(pages), pick.randint(1, len(pages))):
                pages[each] = replace(pages[each], text=self._prose())
        elif kind == "retitle":
            name = self._prose(2)
            for each, page in pages.items():
                pages[each] = replace(page, title=f"{page.title.partition(' | ')[0]} | {name}")
        elif kind == "redesign":
            banner = self._prose(25)
            for each, page in pages.items():
                pages[each] = replace(page, text=f"{page.text.partition(' | ')[0]} | {banner}")
        elif kind == "add":
            self._add()
        else:
            self._remove(url, moves=kind == "move")

    def _remove(self, url, *, moves):
        """More at once would be for the removal guard to refuse."""
        pending = self._indexed.keys() - self.pages.keys()
        is_leaf = url not in self.homes and all(it.parent != url for it in self.pages.values())
        if is_leaf and len(pending) < MAX_PENDING_REMOVALS and len(self.pages) > 8:
            page = self.pages.pop(url)
            if moves:
                self._moves[url] = self._add(page)

    def _outage(self):
        pick, kind = self.random, self.random.choice(WALLS)
        urls = list(self.pages)
        if pick.random() < 0.3:
            site = pick.choice(self.sites)
            urls = [url for url in urls if url.startswith(site / "")]
        else:
            urls = pick.sample(urls, max(1, round(len(urls) * pick.choice([0.1, 0.3, 0.6, 1]))))
        place = self._site_of(urls[0]) / ""
        # A start URL's redirect is followed to any host. No other page's is.
        if kind in ("redirect home", "redirect away"):
            urls = [url for url in urls if url not in self.homes]
        known = [url for url in urls if url in self._indexed]
        if len(known) < 3:
            # So few pages are protected for one night, and only if their text shrinks.
            kind = pick.choice(SHORT_WALLS)
            urls = [
                url
                for url in known
                if url not in self._last_walled and len(self._indexed[url]["content"]) > LONG_TEXT
            ]
        long_text = self._prose(200)
        return kind, {url: self._wall(kind, url, place, long_text) for url in urls}

    def _id(self):
        bits = self.random.getrandbits(128)
        forms = (
            uuid.UUID(int=bits),
            f"{bits:x}"[:16],
            bits % 10**9,
            f"18.{bits % 9999}.{bits:x}"[:24],
        )
        return forms[self._id_form]

    def _wall(self, kind, url, place, long_text):
        path = url.removeprefix(self._site_of(url).url)
        text = f"{self._notice} {self._id()}"
        return {
            "challenge": html("…", text=text),
            "sign-in": html("…", "/sign-up", text=f"{path} {self._notice}"),
            "noindex": html("…", text=text, head='<meta name="robots" content="noindex">'),
            "canonical": html("…", text=text, head='<link rel="canonical" href="/">'),
            "empty": "<title>App</title><div id=app></div><script src=/app.js></script>",
            "503": Reply(text, 503),
            "long": html(self.pages[url].title, text=f"{long_text} {text}"),
            "redirect": redirect(f"/wall?next={quote(path, safe='')}", 302),
            "redirect with id": redirect(f"/wall/{self._id()}", 302),
            "redirect home": redirect(place, 302),
            "redirect away": redirect(self._other / f"sso?from={quote(url)}", 302),
        }[kind]

    def _serve(self, walls):
        def fallback(hit):
            if walls and hit.path.startswith(("/wall", "/sign-up")):
                return html("…", "/sign-up", text=f"{self._notice} {hit.path}")
            return Reply(status=404)

        replies = {url: redirect(target) for url, target in self._moves.items()}
        for url, page in self.pages.items():
            children = [child for child, it in self.pages.items() if it.parent == url]
            replies[url] = walls.get(url) or html(page.title, *children, text=page.text)
        for site in self.sites:
            site.hits, site.fallback = [], fallback
            site.pages = {
                url.removeprefix(site.url): reply
                for url, reply in replies.items()
                if url.startswith(site / "")
            }

    def _crawl(self, name, walls):
        self._serve(walls)
        crawled = Crawled(self.config)
        before, self._indexed = self._indexed, {it["url"]: it for it in crawled.documents}
        self._last_walled = set(walls)
        self.seen["crawls"] += 1
        self.seen["pages behind a wall"] += len(walls)
        self.seen["failed jobs"] += bool(crawled.error)
        problems = [*self._damage(before, walls), *self._delays(walls, crawled.error)]
        if crawled.error and not walls:
            problems.append(f"the job failed: {crawled.error}")
        if not crawled.error and walls.keys() >= self.pages.keys() >= before.keys():
            problems.append("the job did not fail")
        yield from (f"{name} ({self.language}): {problem}" for problem in problems)

    def _damage(self, before, walls):
        for url, document in self._indexed.items():
            if self._notice in document["content"]:
                yield f"{url} is indexed with the wall's text"
        for url in before.keys() & self.pages.keys():
            if url not in self._indexed:
                yield f"{url} was removed"
            elif url in walls and self._indexed[url] != before[url]:
                yield f"{url} was overwritten"

    def _delays(self, walls, error):
        """A text must be in the index once two crawls in a row could have seen it."""
        late = Counter()
        for url, page in self.pages.items():
            document = self._indexed.get(url, {})
            is_visible = document or (page.parent in self._indexed and page.parent not in walls)
            is_current = (document.get("title"), document.get("content")) == (page.title, page.text)
            if is_visible and url not in walls and not is_current:
                late[url, page.text] = self._late[url, page.text] + 1
        # A job that fails removes nothing.
        for url in self._indexed.keys() - self.pages.keys():
            if not error and self._moves.get(url) not in walls:
                late[url, ""] = self._late[url, ""] + 1
        self._late = late
        self.seen["changes that waited a crawl"] += len(late)
        for (url, text), count in late.items():
            if count > 1:
                found = self._indexed.get(url, {}).get("content", "")
                yield f"{url} should have {text[:60]!r}, and has {found[:60]!r}"
