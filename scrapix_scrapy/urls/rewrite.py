"""Moving between the address that is crawled and the address that is published."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rewriter:
    """Swaps one URL prefix for another. With no prefixes, it changes nothing."""

    crawled_prefix: str = ""
    public_prefix: str = ""

    def public(self, url: str) -> str:
        return _swap_prefix(url, self.crawled_prefix, self.public_prefix)

    def crawled(self, url: str) -> str:
        return _swap_prefix(url, self.public_prefix, self.crawled_prefix)


def _swap_prefix(url: str, old: str, new: str) -> str:
    old = old.rstrip("/")
    if not old or not url.startswith(old):
        return url
    rest = url[len(old) :]
    if rest.startswith("/"):
        return new.rstrip("/") + rest
    return new + rest if rest[:1] in ("", "?", "#") else url
