"""Search a site's chunks in an in-process Qdrant: `python to_qdrant.py URL QUERY`.

The vectors are sparse word counts, so that no model is needed.
"""

import re
import sys
import zlib
from collections import Counter

from qdrant_client import QdrantClient, models

from scrapix_scrapy import crawl


def vector(text):
    counts = Counter(zlib.crc32(word.encode()) for word in re.findall(r"\w+", text.lower()))
    return models.SparseVector(indices=list(counts), values=list(counts.values()))


def load(url):
    client = QdrantClient(":memory:")
    words = models.SparseVectorParams(modifier=models.Modifier.IDF)
    client.create_collection("site", sparse_vectors_config={"words": words})
    config = {"start_urls": [url], "features": {"chunks": {"enabled": True}}}
    points = (
        models.PointStruct(
            id=chunk["uid"], vector={"words": vector(chunk["content"])}, payload=chunk
        )
        for chunk in crawl(config).documents()
    )
    client.upload_points("site", points)
    return client


if __name__ == "__main__":
    for hit in load(sys.argv[1]).query_points("site", vector(sys.argv[2]), using="words").points:
        print(hit.payload["block_url"])
