"""Scrapy's generic spiders."""

import gzip

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, XMLFeedSpider

from tests.habits.habit import Habit, linked
from tests.support.site import Reply, html


def shop():
    return linked("/list", "/about", "/item/1", "/missing") | {
        "/list": html("List", "/item/1", "/item/2"),
        "/item/2": html("Two", "/item/3"),
        "/missing": Reply(status=404),
    }


class CrawlRules(Habit):
    base = CrawlSpider
    pages = staticmethod(shop)
    rules = (Rule(LinkExtractor("/list")), Rule(LinkExtractor("/item/"), "leaf"))
    expected_items = 2


class CrawlRuleOptions(Habit):
    base = CrawlSpider
    pages = staticmethod(shop)
    rules = (
        Rule(
            LinkExtractor(),
            "show",
            cb_kwargs={"label": "own"},
            process_links="without_list",
            process_request=lambda request, _: request.replace(headers={"X-Rule": "1"}),
            errback="failed",
        ),
    )
    expected_items = 3
    evidence = "HttpError"

    def without_list(self, links):
        return [link for link in links if not link.url.endswith("/list")]

    def parse_start_url(self, response):
        yield self.record(response, start=True)

    def show(self, response, label):
        meta = response.meta
        yield self.record(response, label=label, text=meta["link_text"], rule=meta["rule"])


def sitemap(tag, *paths, packed=False):
    def reply(hit):
        host, root = hit.headers["Host"], "urlset" if tag == "url" else "sitemapindex"
        entries = "".join(f"<{tag}><loc>http://{host}{path}</loc></{tag}>" for path in paths)
        body = f"<{root}>{entries}</{root}>".encode()
        if packed:
            # Stored as it is, so that its size does not depend on the port.
            return Reply(gzip.compress(body, 0), content_type="application/gzip")
        return Reply(body, content_type="application/xml")

    return reply


class SitemapRules(Habit):
    base = SitemapSpider
    start_paths = ()
    sitemap_path = "/index.xml"
    sitemap_rules = [("/item/", "leaf")]
    expected_items = 2

    @staticmethod
    def pages():
        return shop() | {
            "/robots.txt": lambda hit: f"Sitemap: http://{hit.headers['Host']}/index.xml",
            "/index.xml": sitemap("sitemap", "/one.xml", "/two.xml.gz"),
            "/one.xml": sitemap("url", "/item/1", "/about"),
            "/two.xml.gz": sitemap("url", "/item/2", packed=True),
        }

    @property
    def sitemap_urls(self):
        return [self.site + self.sitemap_path]


class SitemapFromRobots(SitemapRules):
    sitemap_path = "/robots.txt"
    expected_items = 1

    def sitemap_filter(self, entries):
        return (entry for entry in entries if not entry["loc"].endswith("/2"))


class XmlFeed(Habit):
    base = XMLFeedSpider
    itertag = "row"
    expected_items = 2

    @staticmethod
    def pages():
        return {"/": Reply('<rows><row id="1"/><row id="2"/></rows>', content_type="text/xml")}

    def parse_node(self, response, node):
        return self.record(response, key=node.attrib["id"])


class CsvFeed(Habit):
    base = CSVFeedSpider
    delimiter = ";"
    expected_items = 2

    @staticmethod
    def pages():
        return {"/": Reply("key;title\n1;One\n2;Two\n", content_type="text/csv")}

    def parse_row(self, response, row):
        return self.record(response, **row)
