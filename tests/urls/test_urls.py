import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrapix_scrapy.urls.globs import matches_any
from scrapix_scrapy.urls.identity import is_loopback, request_key, resolve
from scrapix_scrapy.urls.rewrite import Rewriter


@pytest.mark.parametrize(
    ("glob", "url", "matches"),
    [
        ("https://h.com/docs/**", "https://h.com/docs", True),
        ("https://h.com/docs/**", "http://www.h.com/docs/a/b?c", True),
        ("https://h.com/docs/**", "https://h.com/docs-old", False),
        ("https://h.com/a/*", "https://h.com/a/b", True),
        ("https://h.com/a/*", "https://h.com/a/b/c", False),
        ("https://h.com", "https://h.com/", True),
        ("https://*.h.com/**", "https://a.h.com/x", True),
        ("**/*.pdf", "https://h.com/a/b.pdf", True),
        ("**/*.pdf", "https://h.com/a/b.pdf.html", False),
        ("**?page=*", "https://h.com/a?page=2", True),
        ("/a/**/b", "https://h.com/a/b", True),
        ("/Docs/**", "https://h.com/docs/a", False),
        ("/café/*", "https://h.com/caf%C3%A9/x", True),
        ("/a[1]", "https://h.com/a1", False),
        ("/" + "*a" * 40 + "b", "https://h.com/" + "a" * 2000, False),
    ],
)
def test_globs(glob, url, matches):
    assert matches_any([glob], url) == matches


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "b", "/a", "*b", "**a"]), max_size=5), st.text("ab/", max_size=8)
)
def test_a_glob_means_what_its_regex_does(pieces, path):
    glob = "/" + "".join(pieces)
    regex = glob.replace("**", ".@").replace("*", "[^/]@").replace("@", "*")
    assert matches_any([glob], f"http://h/{path}") == bool(re.fullmatch(regex, f"/{path}"))


def test_identity():
    assert request_key("http://h/%7ea?b=2&a=1&utm_medium=x#top") == request_key(
        "http://h/~a?a=1&b=2"
    )
    different = [
        ("http://h/a",),
        ("http://h/a/",),
        ("http://h/a?x=1&x=2",),
        ("http://h/a?x=2&x=1",),
    ]
    different += [("http://h/a", "POST"), ("http://h/a", "POST", b"1")]
    assert len({request_key(*request) for request in different}) == len(different)


def test_only_http_links_resolve_and_never_with_credentials():
    assert resolve("http://h/a/b", " ../c d#e\n") == "http://h/c%20d"
    assert resolve("http://h/", "http://me:pw@H:80/@x") == "http://h/@x"
    assert not any(resolve("http://h/", link) for link in ("file:///x", "data:,x", "http://["))


def test_loopback():
    assert all(map(is_loopback, ["http://localhost:1/", "http://127.9.9.9/", "http://[::1]:8/"]))
    assert not is_loopback("http://127.0.0.1.example.com/")


def test_a_rewrite_keeps_to_whole_segments():
    rewriter = Rewriter("http://l:80/", "https://p/v1")
    assert rewriter.public("http://l:80/a") == "https://p/v1/a"
    assert rewriter.public("http://l:8000/a") == "http://l:8000/a"
    assert rewriter.crawled("https://p/v1?q") == "http://l:80/?q"
    assert rewriter.crawled("https://p/v10") == "https://p/v10"
