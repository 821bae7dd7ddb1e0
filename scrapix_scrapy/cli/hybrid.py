"""`scrapix search --hybrid`."""

import asyncio

from scrapix_scrapy.ai import local_model
from scrapix_scrapy.ai.embedder import Embedder
from scrapix_scrapy.ai.models import Models
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.needs import require_embeddings
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.stores.index import Hit, Index
from scrapix_scrapy.stores.index.vectors import hybrid_search
from scrapix_scrapy.stores.index.words import query_words


def hybrid_hits(
    index: Index, config: CrawlConfig, query: str, limit: int, offset: int
) -> list[Hit]:
    options, environment = config.features.embeddings, Environment.read()
    if not (options and options.enabled):
        raise ConfigError("--hybrid needs -f and a config with features.embeddings, for its model")
    require_embeddings(options, environment)
    if not (words := query_words(query)):
        return []

    async def embed() -> list[float]:
        models = Models.without_job(config.ai, environment)
        try:
            return await Embedder(options, models, local_model(options)).of_query(" ".join(words))
        finally:
            await models.close()

    return hybrid_search(index, query, asyncio.run(embed()), limit, offset)
