"""Which index back end a config or the environment chooses.

Meilisearch has a config key and variables of its own. These functions give it the same form as
any other back end, so that their callers need no special case.
"""

from collections.abc import Mapping
from typing import Any

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.services import EMBEDDED, MEILISEARCH, IndexBackend, Meilisearch


def backend_of(config: CrawlConfig) -> IndexBackend:
    if config.meilisearch:
        return _meilisearch(config.meilisearch)
    return config.index_backend or IndexBackend(name=EMBEDDED)


def default_backend(environment: Environment) -> IndexBackend:
    """The back end of a config that chooses none."""
    if url := environment.meilisearch_url:
        return _meilisearch(Meilisearch(url=url, api_key=environment.meilisearch_api_key))
    return IndexBackend(
        name=environment.scrapix_index_backend or EMBEDDED,
        options=environment.scrapix_index_options or {},
    )


def recorded_backend(shown: Mapping[str, Any], environment: Environment) -> IndexBackend | None:
    """The back end of a config whose secrets are masked. None if the environment lacks them."""
    if url := shown.get("meilisearch", {}).get("url"):
        return default_backend(environment) if url == environment.meilisearch_url else None
    name = shown.get("index_backend", {}).get("name", EMBEDDED)
    if name == environment.scrapix_index_backend:
        return default_backend(environment)
    return IndexBackend(name=EMBEDDED) if name == EMBEDDED else None


def public_index_keys(config: CrawlConfig) -> dict[str, Any]:
    """The config keys that choose the same back end on another machine, without secrets."""
    if config.meilisearch:
        return {"meilisearch": {"url": config.meilisearch.url}}
    return {"index_backend": {"name": config.index_backend.name}} if config.index_backend else {}


def with_index_secrets(given: dict[str, Any], environment: Environment) -> dict[str, Any]:
    """Add the environment's secrets to a config, if they are for the back end that it names."""
    server, backend = given.get("meilisearch"), given.get("index_backend")
    if server and server["url"] == environment.meilisearch_url:
        return given | {"meilisearch": server | {"api_key": environment.meilisearch_api_key}}
    if backend and backend["name"] == environment.scrapix_index_backend:
        return given | {"index_backend": backend | {"options": environment.scrapix_index_options}}
    return given


def _meilisearch(server: Meilisearch) -> IndexBackend:
    # Not validated, since a config may not use this name.
    return IndexBackend.model_construct(name=MEILISEARCH, options=server.model_dump())
