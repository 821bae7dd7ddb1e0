"""Adaptive re-crawls of a real site."""

import pytest

from tests.support.running import Crawled, config_for, crawl, save, scrapix
from tests.support.site import Reply, html, prose, redirect, tree

ADAPTIVE = {"recrawl": {"strategy": "adaptive"}}
BEFORE, AFTER = "2020-01-01T10:00:00Z", "2020-01-02T10:00:00Z"


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """So that a site of 30 pages has some to pass over."""
    monkeypatch.setattr("scrapix_scrapy.worker.leader.due.MIN_SAMPLE", 3)
    monkeypatch.setattr("scrapix_scrapy.worker.leader.due._OUTAGE_SAMPLE", 5)


def publish(site, dates):
    entries = (
        f"<url><loc>{site / at}</loc><lastmod>{it}</lastmod></url>" for at, it in dates.items()
    )
    site.pages["/sitemap.xml"] = Reply(
        f"<urlset>{''.join(entries)}</urlset>", content_type="text/xml"
    )
    site.hits = []


def edited(page):
    return page.replace("</p>", " edited</p>")


def first_crawl(site, config):
    site.pages = tree(30)
    publish(site, dates := dict.fromkeys(site.pages, BEFORE))
    return crawl(config).documents, dates


@pytest.mark.parametrize(
    ("back_end", "strategy"), [("sqlite", "replace"), ("redis", "update")], indirect=["back_end"]
)
def test_only_what_is_due_is_fetched_and_the_rest_stays(site, back_end, strategy):
    _, dates = first_crawl(site, config_for(site))
    site.pages["/p20"] = html("Page 20", "/new", text=prose("Page 20") + " edited")
    site.pages["/new"] = html("New")
    del site.pages["/p9"], dates["/p9"]
    publish(site, dates | {"/p20": AFTER})
    config = config_for(site, **ADAPTIVE, index_strategy=strategy)
    crawled = crawl(config)
    assert crawled.counts == {"new": 1, "changed": 1, "removed": 1, "unchanged": 28}
    skipped = {path for path, row in crawled.report.items() if row.get("reason") == "not due"}
    assert len(skipped) >= 16
    assert skipped == crawled.paths - set(site.asked)


@pytest.mark.parametrize(
    "feed",
    [
        "<rss><channel><item><link>/p20</link><pubDate>0{} Jan 2020 10:00 GMT</pubDate>"
        "</item></channel></rss>",
        '<feed><entry><link href="/p20"/><updated>2020-01-0{}T10:00:00Z</updated></entry></feed>',
    ],
    ids=["rss", "atom"],
)
def test_a_feed_tells_of_a_change_too(site, feed):
    head = '<link rel="alternate" type="application/rss+xml" href="/feed">'
    site.pages = tree(30) | {"/": html("Home", *(f"/p{n}" for n in range(1, 6)), head=head)}
    site.pages["/feed"], config = Reply(feed.format(1)), config_for(site, **ADAPTIVE)
    crawl(config)
    crawl(config, only="/")
    site.pages["/p20"] = html("Page 20", text=prose("Page 20") + " edited")
    site.pages["/feed"], site.hits = Reply(feed.format(2)), []
    assert crawl(config).counts == {"changed": 1, "unchanged": 29}
    assert "/feed" in site.asked
    assert len(site.asked) < 12


def test_no_page_goes_unchecked_past_its_age(site):
    first_crawl(site, config_for(site))
    site.hits = []
    crawl(config_for(site, recrawl={"strategy": "adaptive", "max_age_days": 1e-6}))
    assert set(site.asked) >= set(tree(30))


def test_a_page_that_is_no_longer_linked_is_checked_once(site):
    config = config_for(site, **ADAPTIVE)
    _, dates = first_crawl(site, config)
    site.pages["/p5"] = html("Page 5")
    orphans = {f"/p{n}" for n in range(26, 30)}
    publish(site, {at: it for at, it in (dates | {"/p5": AFTER}).items() if at not in orphans})
    crawl(config)
    assert set(site.asked) >= orphans
    site.hits = []
    assert crawl(config).paths >= orphans
    assert not orphans & set(site.asked)


def test_replace_removes_at_once_what_a_changed_page_no_longer_leads_to(site):
    config = config_for(site, **ADAPTIVE, index_strategy="replace")
    site.pages = tree(30) | {"/p2": html("Page 2", *(f"/p{n}" for n in (*range(11, 16), 26)))}
    site.pages["/p4"] = html("Page 4", "/p5", *(f"/p{n}" for n in range(21, 26)))
    site.pages["/"] = html("Page 0", "/p1", "/p2", "/p3", "/p4")
    publish(site, dict.fromkeys(["/p4", "/p27"], BEFORE))
    before = crawl(config).paths
    site.pages["/p4"] = html("Page 4", *(f"/p{n}" for n in range(21, 26)))
    publish(site, {"/p4": AFTER, "/p27": BEFORE})
    crawled = crawl(config)
    # Of the pages below /p5, one has another link and one is in the sitemap.
    assert before - crawled.paths == {"/p5", "/p28", "/p29"}
    assert crawled.report["/p5"]["reason"] == "no longer linked"


@pytest.mark.parametrize(
    ("wall", "error"),
    [
        (Reply(status=404), "29 of the 30 indexed pages would be removed"),
        (Reply(status=503), "29 of 30 pages failed"),
        (Reply(html("Down", text=prose("A long notice", 400))), "29 of 30 pages failed"),
    ],
    ids=["404", "503", "wall"],
)
def test_an_outage_is_judged_as_in_a_full_crawl(site, wall, error):
    config = config_for(site, **ADAPTIVE)
    documents, _ = first_crawl(site, config)
    site.pages |= {f"/p{n}": wall for n in range(1, 30)}
    crawled = Crawled(config)
    assert error in crawled.error
    assert crawled.documents == documents


def test_the_summary_says_what_adaptive_would_save_and_what_it_did(site, tmp_path):
    site.pages = tree(200)
    publish(site, dict.fromkeys(site.pages, BEFORE))
    crawl(config_for(site))
    done = scrapix("crawl", "-f", save(tmp_path, config_for(site)))
    assert '"adaptive"}, this crawl would have fetched about 10% of its pages' in done.stderr
    site.pages |= {
        f"/p{n}": site.pages[f"/p{n}"].replace("</p>", " more</p>") for n in range(1, 200, 2)
    }
    done = scrapix("crawl", "-f", save(tmp_path, config_for(site, **ADAPTIVE)), "--dry-run")
    assert "100 changed" in done.stderr
    assert "Every page was checked, as the site's dates missed changes" in done.stderr


@pytest.mark.parametrize("event", ["edited", "deleted"])
def test_a_duplicate_is_fetched_before_it_could_take_its_originals_place(site, event):
    config, copies = config_for(site, **ADAPTIVE), {f"/copy/p{n}": f"/p{n}" for n in range(20, 30)}
    site.pages = tree(30) | {"/p19": html("Page 19", *copies)}
    publish(site, dates := dict.fromkeys(tree(30), BEFORE))
    site.pages |= {at: lambda hit: site.pages[copies[hit.path]] for at in copies}
    before, changed = crawl(config).paths, {"/p24", "/p25"}
    for at in changed:
        longer = site.pages[at].replace("</p>", f" {prose(at)}</p>")
        site.pages[at] = longer if event == "edited" else Reply(status=404)
    publish(site, dates | dict.fromkeys(changed, AFTER))
    crawled = crawl(config)
    paths = {copies.get(at, at) for at in crawled.paths}
    assert paths == before - (changed if event == "deleted" else set())
    assert len(crawled.paths) == len(paths)


def test_max_pages_leaves_no_change_unfetched(site):
    config = config_for(site, **ADAPTIVE, max_pages=20)
    site.pages = tree(30)
    # So /p1 is within the limit, whether the sitemap or the home page is read first.
    publish(site, dates := dict.fromkeys(list(site.pages)[:20], BEFORE))
    assert len(crawl(config).documents) == 20
    site.pages["/p1"] = edited(site.pages["/p1"])
    publish(site, dates | {"/p1": AFTER})
    assert crawl(config).counts["changed"] == 1


@pytest.mark.parametrize(
    ("alias", "linked", "strategy"),
    [("redirect", "/", "update"), ("redirect", "", "replace"), ("canonical", "/", "update")],
)
def test_a_sitemap_may_list_each_page_under_another_address(site, alias, linked, strategy):
    config = config_for(site, **ADAPTIVE, index_strategy=strategy)
    site.pages["/"] = html("Home", *(f"/p{n}{linked}" for n in range(30)))
    for n in range(30):
        site.pages[f"/p{n}/"] = html(f"Page {n}", head=f'<link rel="canonical" href="/p{n}/">')
        site.pages[f"/p{n}"] = (
            redirect(f"/p{n}/") if alias == "redirect" else lambda hit: site.pages[hit.path + "/"]
        )
    publish(site, dates := {f"/p{n}": BEFORE for n in range(30)})
    before = crawl(config).paths
    for at in ("/p7/", "/p8/"):
        site.pages[at] = edited(site.pages[at])
    site.pages["/p9"] = site.pages["/p9/"] = Reply(status=404)
    del dates["/p9"]
    publish(site, dates | {"/p7": AFTER, "/p8": AFTER})
    crawled = crawl(config)
    assert (crawled.counts["changed"], before - crawled.paths) == (2, {"/p9/"})
    assert len(site.asked) < 25


def test_a_redirect_to_another_page_is_asked_for_in_every_crawl(site):
    config, new = config_for(site, **ADAPTIVE), [f"/new{n}" for n in range(10)]
    site.pages = tree(30) | dict.fromkeys(new, redirect("/p5", 302))
    publish(site, dict.fromkeys(site.pages, BEFORE))
    crawl(config)
    site.pages |= {at: html(at) for at in new}
    assert crawl(config).paths >= set(new)
