"""Have a release crawl the site whose template tests/release learns.

python -m scripts.pin_themed_site CHECKOUT
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from scripts.pin_stored_data import RELEASE_TESTS, ask, use_release
from tests.release import sites, themed_site

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, sites.served(themed_site.PAGES):
        folder = Path(name)
        version = use_release(Path(sys.argv[1]).resolve(), folder)
        os.environ["SCRAPIX_STATE_DIR"] = str(folder / "state")
        for config in themed_site.CONFIGS.values():
            (folder / "config.json").write_text(json.dumps(config))
            ask("crawl", "-f", folder / "config.json")
        with tarfile.open(RELEASE_TESTS / "pinned" / version / "themed.tar.xz", "w:xz") as tar:
            tar.add(folder / "state", "state")
