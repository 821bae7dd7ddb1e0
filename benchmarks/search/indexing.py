"""CPU time to write a crawl's documents to the embedded index.

`python benchmarks/search/indexing.py FOLDER/django.jsonl`. With a checkout of an earlier release in
PYTHONPATH, it measures that release.
"""

import json
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from scrapix_scrapy.stores.index import open_index_by_uid

BATCH = 200


def main():
    with Path(sys.argv[1]).open(encoding="utf-8") as file:
        documents = list(map(json.loads, file))
    with tempfile.TemporaryDirectory() as folder:
        with closing(open_index_by_uid("site", None, Path(folder))) as index:
            began = time.process_time()
            for start in range(0, len(documents), BATCH):
                assert index.write(documents[start : start + BATCH]) == {}
            seconds = time.process_time() - began
        megabytes = Path(index.location).stat().st_size / 1e6
    print(f"{len(documents):,} documents: {seconds:.2f} s of CPU, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
