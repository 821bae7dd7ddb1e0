"""A site's pages as LlamaIndex documents: `python to_llamaindex.py URL`."""

import sys

from llama_index.core import Document

from scrapix_scrapy import crawl


def load(url):
    return [
        Document(id_=page["uid"], text=page["markdown"], metadata={"url": page["url"]})
        for page in crawl(url).documents()
    ]


if __name__ == "__main__":
    for document in load(sys.argv[1]):
        print(document.metadata["url"])
