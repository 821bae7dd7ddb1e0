"""A site's chunks as LangChain documents: `python to_langchain.py URL`."""

import asyncio
import sys

from langchain_core.document_loaders import BaseLoader
from langchain_core.documents import Document

from scrapix_scrapy import crawl, crawl_documents


class SiteLoader(BaseLoader):
    def __init__(self, url):
        self.config = {"start_urls": [url], "features": {"chunks": {"enabled": True}}}

    def lazy_load(self):
        return map(as_document, crawl(self.config).documents())

    async def alazy_load(self):
        async for chunk in crawl_documents(self.config):
            yield as_document(chunk)


def as_document(chunk):
    metadata = {"source": chunk["block_url"], "title": chunk["title"]}
    return Document(chunk["markdown"], id=chunk["uid"], metadata=metadata)


if __name__ == "__main__":
    for document in asyncio.run(SiteLoader(sys.argv[1]).aload()):
        print(document.metadata["source"])
