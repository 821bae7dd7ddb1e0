"""Waiting until a page is ready, and capturing its HTML or a screenshot."""

import asyncio
import time

from playwright.async_api import Page

from scrapix_scrapy.browser.traffic import Traffic
from scrapix_scrapy.errors import PageRefusedError

MAX_SCREENSHOT_PIXELS = 16_384

_POLL_SECONDS = 0.1
_BLANK_CHARACTERS = 40
_BLANK_SECONDS = 2.5
"""A page with almost no text may be waiting on a timer, so it is given more time."""

_TEXT_LENGTHS = """() => [document.querySelector("main, [role=main]"), document.body]
    .filter(Boolean).map(place => place.innerText?.trim().length ?? 0).concat(0)"""

# A copy in an inert document, with open shadow trees and their slots in place, as it is shown.
_HTML = """limit => {
    const inert = document.implementation.createHTMLDocument();
    const copy = (node, parent) => {
        if (node.localName === "noscript") return;
        const isSlot = node.localName === "slot" && node.getRootNode() instanceof ShadowRoot;
        const into = isSlot ? parent : parent.appendChild(inert.importNode(node, false));
        const children = isSlot
            ? node.assignedNodes({flatten: true}) : (node.shadowRoot ?? node).childNodes;
        for (const child of children) copy(child, into);
    };
    const holder = inert.createElement("div");
    if (document.documentElement) copy(document.documentElement, holder);
    const html = "<!DOCTYPE html>" + holder.innerHTML;
    return limit && html.length > limit ? null : html.toWellFormed();
}"""


async def settle(page: Page, traffic: Traffic, quiet_seconds: float, at_most: float) -> None:
    """Wait until the text and the requests stop changing, or for `at_most` seconds."""
    deadline, changed_at = traffic.clock.seconds + at_most, time.monotonic()
    seen = None
    while traffic.clock.seconds < deadline:
        lengths = await page.evaluate(_TEXT_LENGTHS)
        now = time.monotonic()
        if lengths != seen:
            seen, changed_at = lengths, now
        is_blank = quiet_seconds and lengths[0] < _BLANK_CHARACTERS
        needed = max(quiet_seconds, _BLANK_SECONDS) if is_blank else quiet_seconds
        if now - max(changed_at, traffic.quiet_since) >= needed:
            return
        await asyncio.sleep(_POLL_SECONDS)


async def html_of(page: Page, max_bytes: int) -> bytes:
    html: str | None = await page.evaluate(_HTML, max_bytes)
    body = (html or "").encode()
    if html is None or 0 < max_bytes < len(body):
        raise PageRefusedError("too large: over MAX_BODY_SIZE_MB once rendered")
    return body


async def screenshot_of(page: Page) -> bytes:
    side = MAX_SCREENSHOT_PIXELS
    return await page.screenshot(
        full_page=True, clip={"x": 0, "y": 0, "width": side, "height": side}, timeout=0
    )
