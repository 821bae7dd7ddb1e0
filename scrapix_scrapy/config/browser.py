"""How pages are rendered, and with which program."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path
from pydantic import Field

from scrapix_scrapy.config.fields import CssSelector, Section
from scrapix_scrapy.errors import ConfigError

_ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_IN_PLAYWRIGHT = (
    "chromium_headless_shell-*/*/chrome-headless-shell",
    "chromium_headless_shell-*/*/headless_shell",
    "chromium-*/*/chrome",
    "chromium-*/*/*.app/Contents/MacOS/*",
)


class Browser(Section):
    wait_for: CssSelector | None = None
    """An element that a rendered page must have before it is read."""
    settle_ms: Annotated[int, Field(ge=0, le=10_000)] = 500
    """A page is read once it has fetched nothing and its text has not changed for this long."""
    block: list[Literal["image", "font", "media", "stylesheet"]] = Field(
        default=["image", "font", "media"]
    )
    """What is not fetched."""
    hash_routes: bool = False
    """Treat `/app#/one` and `/app#!/two` as separate pages."""


def find_chromium(chrome_path: str | None) -> str:
    """The program to render with. Imports and starts nothing."""
    if not find_spec("scrapy_playwright"):
        raise ConfigError('rendering needs the `browser` extra: pip install ".[browser]"')
    if chrome_path:
        if found := shutil.which(Path(chrome_path).expanduser()):
            return found
        raise ConfigError(f"CHROME_PATH: {chrome_path} is not a program")
    if found := next(filter(None, map(shutil.which, _ON_PATH)), None):
        return found
    folder = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or user_cache_path("ms-playwright"))
    for pattern in _IN_PLAYWRIGHT:
        if installed := sorted(folder.glob(pattern)):
            return str(installed[-1])
    raise ConfigError(
        "rendering needs Chromium, and none was found: install it, set CHROME_PATH, "
        f"or run `{Path(sys.executable).name} -m playwright install chromium`"
    )
