"""Have a release write the DocSearch records that tests/release opens.

python -m scripts.pin_docsearch_records CHECKOUT
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from scripts.pin_stored_data import RELEASE_TESTS, ask, use_release
from tests.release import sites

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, sites.served(sites.DOCSEARCH_PAGES):
        folder = Path(name)
        version = use_release(Path(sys.argv[1]).resolve(), folder)
        os.environ["SCRAPIX_STATE_DIR"] = str(folder / "state")
        (folder / "config.json").write_text(json.dumps(sites.DOCSEARCH))
        ask("crawl", "-f", folder / "config.json")
        ask("export", "-f", folder / "config.json", "--output", folder / "records.jsonl")
        with tarfile.open(RELEASE_TESTS / "pinned" / version / "docsearch.tar.xz", "w:xz") as tar:
            for each in ("state", "records.jsonl"):
                tar.add(folder / each, each)
