"""The result of scraping one URL, as /scrape returns it and `scrapix scrape --json` prints it."""

import time
from base64 import b64encode
from typing import Any

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.scrape.fetch import Fetched


def scrape_result(
    fetched: Fetched, view: dict[str, Any], *, screenshot: bool, began: float
) -> dict[str, Any]:
    """`view` holds the page's formats, and `began` is a time from `time.monotonic`."""
    response = fetched.response
    result = {"success": fetched.is_success, "url": response.url, "status_code": response.status}
    if warnings := list(filter(None, [fetched.warning, view.get("warning")])):
        result["warning"] = "; ".join(warnings)
    result |= {name: value for name, value in view.items() if name != "warning"}
    if screenshot and fetched.is_success:
        if not fetched.screenshot:
            raise PageRefusedError(f"{response.url} has no HTML to take a screenshot of")
        result["screenshot"] = b64encode(fetched.screenshot).decode()
    return result | {"scrape_duration_ms": round(1000 * (time.monotonic() - began))}
