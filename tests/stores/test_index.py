"""The exported contract suite, on both built-in back ends."""

from contextlib import closing

import pytest
from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.indexes import backend_of
from scrapix_scrapy.stores.index import open_index_by_uid
from scrapix_scrapy.testing import IndexContract
from scrapix_scrapy.testing.index import page


class TestBuiltInIndexes(IndexContract):
    @pytest.fixture(params=["sqlite", "meilisearch"])
    def config_keys(self, request):
        if request.param == "sqlite":
            return {}
        server = request.getfixturevalue("meilisearch_server")
        return {"meilisearch": {"url": server.url, "api_key": server.key}}

    def test_an_index_opens_by_its_uid(self, config_keys, open_with, index_state_dir):
        backend = backend_of(CrawlConfig(start_urls=["https://example.com/"], **config_keys))
        with closing(open_with(index_uid="opened-by-uid")) as index:
            index.write([page("a")])
        with closing(open_index_by_uid("opened-by-uid", backend, index_state_dir)) as other:
            assert other.get(["a"]) == [page("a")]

    def test_the_django_manual_ranks_its_reference_first(self, index, django_manual):
        documents = []
        for number, path in enumerate(sorted(django_manual.rglob("*.html"))):
            html = path.read_text()
            # Only pages that could compete, to spare Meilisearch the rest.
            if "queryset api" in html.lower():
                tree = LexborHTMLParser(html)
                content = (tree.css_first("#yui-main") or tree.body).text(separator=" ")
                title, name = tree.css_first("title").text(), str(path.relative_to(django_manual))
                documents.append(
                    page(f"p{number}", " ".join(content.split()), title=title, path=name)
                )
        assert index.write(documents) == {}
        hits = index.search("queryset api reference")
        assert len(hits) > 5
        assert hits[0].document["path"] == "ref/models/querysets.html"
