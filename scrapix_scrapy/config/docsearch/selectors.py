"""The `selectors` of a DocSearch config."""

import re
from dataclasses import dataclass, field
from typing import Any

from scrapix_scrapy.config.fields import is_css_selector
from scrapix_scrapy.errors import ConfigError

_LEVEL = re.compile(r"lvl[0-6]|text|content")
_ENDS_IN_HEADING = re.compile(r"(^|[\s>+~])(h[1-6]|dt)(?![\w-])[^\s>+~]*$")
_BRACKETED = re.compile(r"\[[^\]]*\]|\([^()]*\)")


@dataclass
class SelectorSet:
    content: list[str] = field(default_factory=list)
    """The elements to index. Empty if the page's content is to be found automatically."""
    top_level: str | None = None
    default_top_level: str | None = None
    custom: dict[str, str] = field(default_factory=dict)


def selector_sets(given: Any, warnings: list[str]) -> dict[str, SelectorSet]:
    """By `selectors_key`."""
    if not isinstance(given, dict):
        raise ConfigError("selectors: must be an object")
    if not given or any(map(_LEVEL.fullmatch, given)):
        return {"default": _read_set(given, "selectors", warnings)}
    return {name: _read_set(each, f"selectors.{name}", warnings) for name, each in given.items()}


def _read_set(given: Any, path: str, warnings: list[str]) -> SelectorSet:
    if not isinstance(given, dict):
        raise ConfigError(f"{path}: must be an object")
    found, has_text = SelectorSet(), False
    for name, value in sorted(given.items()):
        where, options = f"{path}.{name}", value if isinstance(value, dict) else {"selector": value}
        css = _css(options, where, name, warnings)
        read = {"selector", "type", "global", *["default_value"] * (name == "lvl0")}
        warnings += [f"{where}.{key} has no effect" for key in options if key not in read]
        if name == "lvl0":
            found.top_level, found.default_top_level = css, options.get("default_value") or None
            # Many configs make the page's title their top level.
            if css and _selects_headings(css) and (not options.get("global") or "h1" in css):
                found.content.append(css)
        elif not css:
            continue
        elif not _LEVEL.fullmatch(name):
            found.custom[name] = css
            warnings.append(f"{where} is indexed as `custom.{name}`")
        elif not name.startswith("lvl") or _selects_headings(css):
            has_text |= not name.startswith("lvl")
            found.content.append(css)
        elif options.get("global"):
            warnings.append(f"{where} has no effect: levels below lvl0 are the page's headings")
        else:
            found.content.append(css)
            warnings.append(f"{where} is indexed, but only headings start a record")
    found.content = list(dict.fromkeys(found.content)) if has_text else []
    return found


def _css(options: dict[str, Any], where: str, name: str, warnings: list[str]) -> str | None:
    selector = options.get("selector") or ""
    if not isinstance(selector, str):
        raise ConfigError(f"{where}: must be a selector, or an object with one")
    if not selector.strip():
        return None
    if options.get("type") != "xpath" and is_css_selector(selector):
        return selector.strip()
    if name.startswith("lvl") and name != "lvl0":
        warnings.append(f"{where} is not standard CSS: all headings are indexed in its place")
        return "h1, h2, h3, h4, h5, h6"
    instead = {
        "lvl0": "the page's breadcrumbs are used",
        "text": "the main content is found automatically",
        "content": "the main content is found automatically",
    }
    warnings.append(f"{where} is not standard CSS: {instead.get(name, 'it has no effect')}")
    return None


def _selects_headings(css: str) -> bool:
    return all(_ENDS_IN_HEADING.search(part.strip()) for part in _BRACKETED.sub("", css).split(","))
