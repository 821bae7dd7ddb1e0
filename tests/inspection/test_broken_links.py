"""Broken links, with every page that holds them."""

import csv
import io

from scrapix_scrapy.cli import main
from scrapix_scrapy.cli.report_rows import print_csv
from tests.support.running import ask, config_for, crawl, path_of
from tests.support.site import Reply, html, redirect

PAGES = [f"/p{number:02}" for number in range(31)]


def holders(crawled):
    links = ask("report", crawled.status["job_id"])["broken_links"]
    return {path_of(link["url"]): list(map(path_of, link["linked_from"])) for link in links}


def printed(capsys, crawled, *options):
    capsys.readouterr()
    assert main(["report", crawled.status["job_id"], *options]) == 0
    return capsys.readouterr().out


def test_every_page_that_holds_one_is_listed(site, stores, capsys):
    listed = "".join(f"<url><loc>{site / it}</loc></url>" for it in ("/gone", "/only-listed"))
    site.pages = {
        page: html(page, f"/gone?utm_source={page}#top", "/doomed", "/moved", "/error")
        for page in PAGES
    } | {
        "/": html("Home", *PAGES, "/old", "/to-doomed", "/later"),
        "/sitemap.xml": Reply(f"<urlset>{listed}</urlset>", content_type="application/xml"),
        "/old": redirect("/older"),
        "/older": redirect("/nowhere"),
        "/nowhere": Reply("", 410),
        "/moved": redirect("/"),
        "/error": Reply("", 500),
        "/to-doomed": redirect("/doomed"),
        "/doomed": html("Doomed", "/gone"),
        "/later": html("Later"),
    }
    config = config_for(site, **stores)
    first = crawl(config)
    assert holders(first) == {"/gone": ["/doomed", *PAGES], "/old": ["/"], "/only-listed": []}

    # The pages that hold the links answer 304 this time.
    del site.pages["/doomed"]
    site.pages["/p00"] = html("/p00")
    second = crawl(config)
    expected = {
        "/doomed": PAGES[1:],
        "/gone": PAGES[1:],
        "/old": ["/"],
        "/only-listed": [],
        "/to-doomed": ["/"],
    }
    assert holders(second) == expected
    assert second.report["/old"]["broken_link"] and "broken_link" not in second.report["/moved"]

    section = printed(capsys, second).partition("Broken links (5)\n")[2]
    assert section.count("    on ") == 62 and section.count(f"    in {site.url}/sitemap.xml") == 2
    assert f"{site / '/old'}  redirects to {site / '/nowhere'}: HTTP 410" in section

    rows = list(csv.DictReader(io.StringIO(printed(capsys, second, "--csv"))))
    assert {row["url"] for row in rows} == {row["url"] for row in second.report.values()}
    assert sorted(
        (path_of(row["url"]), path_of(row["linked_from"])) for row in rows if row["broken_link"]
    ) == sorted(
        [(link, page) for link, pages in expected.items() for page in pages]
        + [("/gone", "/sitemap.xml"), ("/only-listed", "/sitemap.xml")]
    )

    del site.pages["/later"]
    assert holders(crawl(config, only=["/later"])) == {"/later": ["/"]}


def test_a_page_that_nothing_links_to_leaves_no_broken_link(site):
    site.pages = {"/": html("Home", "/a", "/b"), "/a": html("A"), "/b": html("B")}
    crawl(config_for(site))
    site.pages = {"/": html("Home", "/a"), "/a": html("A")}
    crawled = crawl(config_for(site))
    assert crawled.counts["removed"] == 1 and holders(crawled) == {}


def test_a_spreadsheet_runs_no_cell(capsys):
    print_csv([{"url": "http://a.test/", "reason": ' =1+1,"x"\n@y'}], lambda _: None)
    [row] = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert row["reason"] == '\' =1+1,"x" @y'
