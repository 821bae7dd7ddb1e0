"""A site with no landmarks, of which a pinned release indexed parts of the template too.

The fixture holds the hashes of these pages, so never edit one.
"""

from tests.release.sites import URL
from tests.support.site import prose


def _words(seed, count):
    """Of letters, since texts that differ only in their digits count as repeated."""
    return prose(seed, count).translate(str.maketrans("0123456789", "aeioulnrst"))


BANNER = _words("banner", 60)
CONFIGS = {
    name: {"start_urls": [f"{URL}/"], "index_uid": name, "archive": {"enabled": has_archive}}
    for name, has_archive in (("archived", True), ("unarchived", False))
}
TEXTS = (
    {f"/{n or ''}": f"{_words(f'title {n}', 3)} {_words(f'article {n}', 200)}" for n in range(20)}
    # Without the template these lose most of their text, and the last ones are all alike.
    | {f"/{n}": _words(f"note {n}", 12) for n in range(20, 35)}
    | {f"/{n}": _words("empty archive", 12) for n in range(35, 50)}
)


def _page(path, text):
    words = text.split()
    menu = "".join(f"<li><a href='{link}'>Page</a></li>" for link in TEXTS)
    return (
        f"<html><head><title>{' '.join(words[:3])}</title></head><body>"
        f"<div class='t'><p>{BANNER} <a href='/'>{prose(path, 30)}</a></p></div>"
        f"<div class='w'><div class='c'><h1>{' '.join(words[:3])}</h1>"
        f"<p>{' '.join(words[3:])}</p></div><div class='s'><ul>{menu}</ul></div></div>"
    )


PAGES = {path: _page(path, text) for path, text in TEXTS.items()}
