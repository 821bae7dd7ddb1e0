"""Scrapy's commands for trying a spider out, and a reactor that a job cannot run on."""

import pytest

from tests.habits.habit import linked
from tests.habits.results import FENCE
from tests.habits.runner import MODE_SETTINGS, SETTINGS
from tests.support.running import ask, run

SPIDER = '''
import scrapy
import scrapix_scrapy


class Own({base}):
    name = "own"
    start_urls = ["{url}/"]
    custom_settings = {{"USER_AGENT": "own agent"}}

    def parse(self, response):
        """
        @url {url}/
        @returns items 1 1
        @returns requests 2 2
        @scrapes title
        """
        yield {{"title": response.css("title::text").get()}}
        yield from response.follow_all(css="a", callback=self.priced)

    def priced(self, response):
        """
        @url {url}/a
        @scrapes price
        """
        yield {{"title": "no price"}}
'''


@pytest.fixture(params=["subclass", "scheduler"])
def scrapy(request, site, tmp_path):
    """Runs a command in a project with one spider, of each kind."""
    site.pages = linked("/a", "/b")
    base = "scrapix_scrapy.ScrapixSpider" if request.param == "subclass" else "scrapy.Spider"
    settings = SETTINGS | MODE_SETTINGS[request.param] | {"SPIDER_MODULES": ["own"]}
    settings["COMMANDS_MODULE"] = "scrapix_scrapy.commands"
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = own_settings\n")
    (tmp_path / "own_settings.py").write_text(
        "".join(f"{name} = {value!r}\n" for name, value in settings.items())
    )
    (tmp_path / "own.py").write_text(SPIDER.format(base=base, url=site.url))
    return lambda *arguments: run("scrapy", *arguments, cwd=tmp_path, env=FENCE, timeout=45)


def test_check_runs_the_contracts_and_reports_the_one_that_fails(scrapy, site):
    done = scrapy("check", "own")
    assert "Ran 4 contracts" in done.stderr
    assert "Missing fields: price" in done.stderr
    assert "FAILED (failures=1)" in done.stderr
    assert done.returncode == 1
    assert sorted(site.asked) == ["/", "/a"]
    assert ask("jobs") == []


def test_parse_prints_the_items_and_requests_of_one_page(scrapy, site):
    done = scrapy("parse", "--spider", "own", "--nocolour", site / "/")
    assert done.returncode == 0, done.stderr
    assert "'title': 'Home'" in done.stdout
    assert f"<GET {site / '/a'}>" in done.stdout
    assert site.asked == ["/"]
    assert ask("jobs") == []


def test_fetch_prints_the_page_as_the_spider_gets_it(scrapy, site):
    done = scrapy("fetch", "--spider", "own", site / "/a")
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == site.pages["/a"]
    assert [hit.headers["User-Agent"] for hit in site.page_hits] == ["own agent"]
    assert ask("jobs") == []


def test_shell_has_the_response_and_the_spider(scrapy, site):
    code = "spider.name, response.css('title::text').get()"
    done = scrapy("shell", "--spider", "own", "-c", code, site / "/")
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == "('own', 'Home')"
    assert site.asked == ["/"]
    assert ask("jobs") == []


def test_a_reactor_that_is_not_asyncio_is_refused_by_name(scrapy, site):
    done = scrapy("crawl", "own", "-s", "TWISTED_REACTOR=twisted.internet.pollreactor.PollReactor")
    assert done.returncode != 0
    [error] = [line for line in done.stderr.splitlines() if " ERROR: " in line]
    assert "TWISTED_REACTOR" in error
    assert "asyncio" in error
    assert "Traceback" not in done.stderr
    assert site.hits == []
    assert ask("jobs") == []
