"""Crawlee with Parsel, memory storage and html-to-markdown: `python THIS URL FOLDER`."""

import json
import logging
import re
import sys
from pathlib import Path

import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient
from html_to_markdown import convert

NOT_PAGES = re.compile(r".*\.(png|svg|pdf|txt|py)$")


async def crawl(url, folder):
    logging.disable(logging.ERROR)
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        # Left to itself it starts lower, and backs off when the processor is busy.
        concurrency_settings=ConcurrencySettings(
            min_concurrency=16, desired_concurrency=16, max_concurrency=16
        ),
        max_request_retries=0,
        use_session_pool=False,
        retry_on_blocked=False,
        configure_logging=False,
    )
    rows = []

    @crawler.router.default_handler
    async def read(context):
        body = await context.http_response.read()
        markdown = convert(body.decode(errors="replace")).content
        rows.append({"url": context.request.url, "markdown": markdown})
        await context.enqueue_links(strategy="same-origin", exclude=[NOT_PAGES])

    await crawler.run([url])
    Path(folder, "pages.jsonl").write_text("\n".join(map(json.dumps, rows)))


if __name__ == "__main__":
    uvloop.run(crawl(*sys.argv[1:]))
