import os

import pytest

from scrapix_scrapy.testing import IndexContract


class TestPostgresIndex(IndexContract):
    @pytest.fixture
    def config_keys(self):
        options = {"dsn": os.environ["POSTGRES_DSN"]}
        return {"index_backend": {"name": "postgres", "options": options}}

    def test_a_document_with_too_many_words_is_refused(self, index):
        words = " ".join(f"word{number}" for number in range(150_000))
        refused = index.write([{"uid": "large", "content": words}, {"uid": "small"}])
        assert list(refused) == ["large"]
        assert list(index.scan()) == [{"uid": "small"}]
