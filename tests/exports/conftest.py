import random

import pytest

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.page import read_page


@pytest.fixture
def crawled():
    """The documents that a crawl makes of {path: (title, body)}, in no order."""

    def documents(site, split=None, **keys):
        splits = split.split("+") if split else []
        features = {"markdown": {}, "metadata": {}} | {name: {} for name in splits}
        config = CrawlConfig.model_validate(
            {"start_urls": ["https://example.com/"], "features": features, **keys}
        )
        made = []
        for path, (title, body) in site.items():
            head = f'<title>{title}</title><meta name="description" content="About {title}">'
            page = read_page(f"{head}<main>{body}</main>", f"https://example.com{path}", config)
            made += [each | {"crawled_at": "2025-01-02T03:04:05Z"} for each in page.documents]
        random.Random(0).shuffle(made)
        return made

    return documents
