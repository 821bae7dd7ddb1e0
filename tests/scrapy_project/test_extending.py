import json

from tests.support.running import ask, config_for, indexed, path_of
from tests.support.site import Reply, html, in_turn, tree

LISTENER = """
    import json
    from scrapix_scrapy import signals

    class Listener:
        @classmethod
        def from_crawler(cls, crawler):
            self = cls()
            for name in ("frontier_synced", "page_retried", "batch_committed", "page_finished"):
                crawler.signals.connect(getattr(self, name), getattr(signals, name))
            return self

        def frontier_synced(self, offered, admitted, leased, queued):
            print(json.dumps(["admitted", admitted]))

        def page_retried(self, url, reason):
            print(json.dumps(["retried", url, reason]))

        def batch_committed(self, documents, seconds):
            print(json.dumps(["committed", documents]))

        def page_finished(self, url, status, reason, http_status, documents):
            print(json.dumps(["finished", url, status, http_status, len(documents)]))
"""


def test_an_extension_gets_the_documented_signals(site, project):
    site.pages = {"/": html("Home", "/a", "/b"), "/a": in_turn(Reply(status=503), html("A"))}
    config = json.dumps(config_for(site, sitemap={"enabled": False}))
    result = project(LISTENER, EXTENSIONS={"own.Listener": 0})("site", f"-aconfig={config}")
    sent = [json.loads(line) for line in result.stdout.splitlines()]

    def of(kind):
        return sorted(rest for name, *rest in sent if name == kind)

    assert of("finished") == [
        [site / "/", "new", 200, 1],
        [site / "a", "new", 200, 1],
        [site / "b", "failed", 404, 0],
    ]
    assert of("retried") == [[site / "a", "HTTP 503"]]
    assert sum(count for (count,) in of("committed")) == 2
    assert sum(count for (count,) in of("admitted")) == 3


def test_a_job_without_the_index_pipeline_says_so_and_leaves_the_index_as_it_is(site, project):
    code = """
        class Printing:
            def process_item(self, item):
                print(item["url"])
                return item
    """
    site.pages = tree(3)
    assert project(code)("site", f"-aurl={site.url}").returncode == 0
    before = indexed(config_for(site))
    pipelines = {"scrapix_scrapy.pipelines.IndexPipeline": None, "own.Printing": 900}
    crawl = project(code, ITEM_PIPELINES=pipelines)
    for edit, counts in [({}, {"new": 3}), ({"/p1": html("Edit")}, {"changed": 1, "unchanged": 2})]:
        site.pages |= edit
        result = crawl("site", f"-aurl={site.url}")
        assert result.returncode == 0 and "IndexPipeline is not in ITEM_PIPELINES" in result.stderr
        assert sorted(map(path_of, result.stdout.split())) == ["/", "/p1", "/p2"]
        assert {name: n for name, n in ask("jobs")[0]["pages"].items() if n} == counts
    assert indexed(config_for(site)) == before


def test_a_subclass_of_the_index_pipeline_that_indexes_nothing_is_named(site, project):
    code = """
        from scrapix_scrapy.pipelines import IndexPipeline

        class Own(IndexPipeline):
            async def process_item(self, item):
                return item
    """
    site.pages = tree(3)
    pipelines = {"scrapix_scrapy.pipelines.IndexPipeline": None, "own.Own": 900}
    result = project(code, ITEM_PIPELINES=pipelines)("site", f"-aurl={site.url}")
    assert result.stderr.count("must call super().process_item(item)") == 1


def test_a_subclass_of_a_pipeline_takes_its_place(site, project):
    code = """
        from scrapix_scrapy.pipelines import DedupPipeline, IndexPipeline

        class Tagging(IndexPipeline):
            async def process_item(self, item):
                item["tag"] = "own"
                return await super().process_item(item)

        class KeepingAll(DedupPipeline):
            async def process_item(self, item):
                return item
    """
    site.pages = tree(3)
    pipelines = json.dumps({"own.KeepingAll": 200, "own.Tagging": 900})
    result = project(code)("site", f"-aurl={site.url}", f"-sITEM_PIPELINES={pipelines}", "-LINFO")
    assert result.returncode == 0 and "ERROR" not in result.stderr
    assert "DedupPipeline" not in result.stderr and "MarkdownPipeline" in result.stderr
    assert [each["tag"] for each in indexed(config_for(site))] == ["own"] * 3
