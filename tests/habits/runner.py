"""Runs habits in one process: `python -m tests.habits.runner MODE FOLDER [NAME...]`."""

import asyncio
import json
import socket
import sys
import traceback
from pathlib import Path

from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.settings import Settings, default_settings

from scrapix_scrapy import ScrapixSpider
from scrapix_scrapy._compat import use_bundled_public_suffixes
from tests.habits.recording import Recording
from tests.habits.spiders import HABITS
from tests.support.site import Site

ADDON = {"ADDONS": {"scrapix_scrapy.Addon": 100}}
MODE_SETTINGS = {
    "plain": {},
    "subclass": ADDON,
    "scheduler": ADDON | {"SCHEDULER": "scrapix_scrapy.scheduler.FrontierScheduler"},
}
SETTINGS = {
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    # It calls getaddrinfo, which tests/support/fence keeps to loopback.
    "TWISTED_DNS_RESOLVER": "scrapy.resolver.CachingHostnameResolver",
    # These two measure the process, which the habits share.
    "MEMUSAGE_ENABLED": False,
    "EXTENSIONS": {"scrapy.extensions.logcount.LogCount": None},
}
# A subclass has other defaults for these. Set, they must win.
SET_TO_SCRAPY_DEFAULT = ("RETRY_TIMES", "ROBOTSTXT_OBEY", "USER_AGENT")
AT_ONCE, TIMEOUT_SECONDS = 6, 30


def spider_class(habit, mode, **attributes):
    bases = (habit, ScrapixSpider, habit.base) if mode == "subclass" else (habit, habit.base)
    start_urls = [attributes["site"] + path for path in habit.start_paths]
    attributes |= {"name": habit.__name__, "start_urls": start_urls, "notes": []}
    return type(habit.__name__, bases, attributes)


async def run_habit(process, habit, mode, folder):
    folder.mkdir(parents=True)
    with (
        Site(habit.pages(), etags=False) as site,
        Site(habit.pages(), etags=False, host="127.0.0.2") as other,
        socket.socket() as unlistening,
    ):
        unlistening.bind(("127.0.0.1", 0))
        closed = "http://{}:{}".format(*unlistening.getsockname())
        urls = {"site": site.url, "other_site": other.url, "closed_port": closed + "/"}
        spider = spider_class(habit, mode, folder=folder, **urls)
        settings = process.settings.copy()
        for name in set(SET_TO_SCRAPY_DEFAULT) - set(habit.unset):
            settings.set(name, getattr(default_settings, name), "project")
        crawler = Crawler(spider, settings)
        recording = Recording(crawler, {"site": site, "other": other})
        crawl = asyncio.create_task(crawler.crawl_async(**habit.arguments))
        if not (await asyncio.wait([crawl], timeout=TIMEOUT_SECONDS))[0]:
            raise TimeoutError(f"still running after {TIMEOUT_SECONDS} s")
        crawl.result()
    named = {site.url: "site", other.url: "other", closed: "closed"}
    return recording.result(spider, {url.removeprefix("http://"): named[url] for url in named})


async def run_all(process, mode, folder, names):
    slots = asyncio.Semaphore(AT_ONCE)

    async def run(name):
        async with slots:
            try:
                result = await run_habit(process, HABITS[name], mode, folder / name / "files")
            except Exception:  # noqa: BLE001 - it fails this habit's test, and no other
                result = {"error": traceback.format_exc()}
            (folder / f"{name}.json").write_text(json.dumps(result))

    await asyncio.gather(*map(run, names))


def main(mode, folder, *names):
    use_bundled_public_suffixes()
    process = AsyncCrawlerProcess(Settings(SETTINGS | MODE_SETTINGS[mode]))
    from twisted.internet import reactor

    running = asyncio.get_event_loop().create_task(
        run_all(process, mode, Path(folder), names or HABITS)
    )
    running.add_done_callback(lambda _: reactor.stop())
    process.start(stop_after_crawl=False, install_signal_handlers=False)
    running.result()


if __name__ == "__main__":
    main(*sys.argv[1:])
