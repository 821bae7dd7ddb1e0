"""The markdown tree, llms.txt, and what every format does on disk."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.errors import ConfigError, ScrapixError, UnavailableError
from scrapix_scrapy.exports import FORMATS, export

SITE = {
    "/docs/": ("Kettle", "<h1>Kettle</h1><p>It boils.</p>"),
    "/docs/api/fill.html": ("Fill", "<h2>One</h2><p>Add <b>water</b>.</p><h2>Two</h2><p>Wait.</p>"),
    "/docs/faq": ("FAQ", "<p>Why?</p>"),
}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def page(path, **fields):
    return {"uid": path or "bare", "url": f"https://example.com{path}", "content": "text", **fields}


def front_matter(data):
    return yaml.safe_load(data.decode().removeprefix("---\n").partition("\n---\n")[0])


@pytest.mark.parametrize("split", [None, "block_split", "chunks", "docsearch"])
def test_markdown_mirrors_the_site(crawled, tmp_path, split):
    assert export(crawled(SITE, split), "markdown", tmp_path / "out") == 3
    files = contents(tmp_path / "out" / "example.com" / "docs")
    assert sorted(files) == ["api/fill.md", "faq.md", "index.md"]
    assert files["api/fill.md"].endswith(b"---\n\n## One\n\nAdd **water**.\n\n## Two\n\nWait.\n")
    expected = {"title": "Fill", "url": "https://example.com/docs/api/fill.html"}
    assert front_matter(files["api/fill.md"]).items() > expected.items()


def test_no_url_escapes_or_takes_the_file_of_another(tmp_path):
    paths = [
        *(
            "/../../up",
            "/%2e%2e/%2e%2e/up",
            "/..%2f..%2fup",
            "/..\\..\\up",
            "//tmp/up",
            "/.",
            "/..",
        ),
        *("", "/", "/index", "/a", "/A", "/a/", "/a.html", "/a.md", "/a.md/b", "/a?x=1", "/a?x=2"),
        *("/con", "/nul.txt/x", "/%00%0a%1b", "/%ff", "/.git/config", "/.html", "/é", "/e%CC%81"),
        *("/" + "字" * 900, "/" + "字" * 901, "/d" * 2000, ("/" + "x" * 200) * 40),
    ]
    documents = [page(path) for path in paths] + [page("/a", uid="record"), {"uid": "no-url"}]
    out = tmp_path / "one" / "two" / "out"
    assert export(documents, "markdown", out) == len(documents)
    files = contents(out)
    assert len(contents(tmp_path)) == len(files)
    del files[".scrapix-export"]
    assert {front_matter(data)["uid"] for data in files.values()} == {
        each["uid"] for each in documents
    }
    assert len({name.casefold() for name in files}) == len(documents)
    assert all(name.isprintable() and "/." not in name for name in files)
    assert export(reversed(documents), "markdown", out) == len(documents)
    assert files.items() < contents(out).items()


def test_front_matter_keeps_text_as_text(tmp_path):
    title = 'a"\n---\nadmin: true\\ \x7f\x85\u2028 字 \U0001f600'
    export([page("/a", title=title)], "markdown", tmp_path)
    assert front_matter(contents(tmp_path)["example.com/a.md"]) == {
        "title": title,
        "url": "https://example.com/a",
        "uid": "/a",
    }


def test_an_export_replaces_only_an_earlier_one(tmp_path):
    out = tmp_path / "out"
    export([page("/old")], "markdown", out)
    export([page("/new")], "markdown", out)
    assert sorted(contents(tmp_path)) == ["out/.scrapix-export", "out/example.com/new.md"]
    (out / "example.com" / "notes.md").write_text("mine")
    before = contents(tmp_path)
    for folder in (out, out / "example.com", tmp_path):
        with pytest.raises(ConfigError, match="which no export wrote"):
            export([page("/newer")], "markdown", folder)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["", "llms.txt"])
def test_llms_txt(crawled, tmp_path, name):
    (tmp_path / "index.html").write_text("the site")
    assert export(crawled(SITE), "llms-txt", tmp_path / name) == 3
    files = contents(tmp_path)
    assert sorted(files) == ["index.html", "llms-full.txt", "llms.txt"]
    assert files["llms.txt"].decode().splitlines() == [
        *("# Kettle", "", "> About Kettle", "", "## Pages", ""),
        "- [Kettle](https://example.com/docs/): About Kettle",
        "- [FAQ](https://example.com/docs/faq): About FAQ",
        *("", "## api", ""),
        "- [Fill](https://example.com/docs/api/fill.html): About Fill",
    ]
    assert files["llms-full.txt"].startswith(
        b"# Kettle\nSource: https://example.com/docs/\n\nIt boils.\n\n# Fill\n"
    )


@pytest.mark.parametrize("form", ["{} — Kettle 2.0 documentation", "Kettle 2.0 documentation: {}"])
def test_llms_txt_names_the_site_once_and_describes_each_page(tmp_path, form):
    text = "# {}\n\n[Home](https://example.com/) / [Up](https://example.com/)\n\n{}\n\nMore."
    pages = {
        "/": ("Welcome", "It is the home of **all** that boils."),
        "/fill": ("fill - Add water", "Open the lid, and then the tap."),
        "/pour": ("Pour", "Tilt it slowly towards the cup."),
    }
    documents = [
        page(path, title=form.format(title), metadata={"description": "Kettles for all"})
        | {"markdown": text.format(title, opening)}
        for path, (title, opening) in pages.items()
    ]
    export(documents, "llms-txt", tmp_path)
    assert (tmp_path / "llms.txt").read_text().splitlines() == [
        *("# Kettle 2.0 documentation", "", "> Kettles for all", "", "## Pages", ""),
        "- [Welcome](https://example.com/): It is the home of all that boils.",
        "- [fill - Add water](https://example.com/fill): Open the lid, and then the tap.",
        "- [Pour](https://example.com/pour): Tilt it slowly towards the cup.",
    ]
    assert (tmp_path / "llms-full.txt").read_text().count("# Pour\n") == 1


def test_llms_txt_keeps_text_as_text(tmp_path):
    title = "x](https://other.example) <b>__init__ &amp; `a`\n# b"
    export([page("/a) (b", title=title, metadata={"description": title})], "llms-txt", tmp_path)
    tree = LexborHTMLParser(MarkdownIt().render((tmp_path / "llms.txt").read_text()))
    (link,) = tree.css("a")
    assert link.attributes["href"] == "https://example.com/a%29%20%28b"
    assert link.text() == tree.css_first("h1").text() == title.replace("\n", " ")


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_export_leaves_the_last_one(tmp_path, format):
    def interrupted():
        yield page("/new")
        raise UnavailableError("the index went away")

    export([page("/old")], format, tmp_path / "out")
    before, names = contents(tmp_path), sorted(tmp_path.rglob("*"))
    with pytest.raises(UnavailableError):
        export(interrupted(), format, tmp_path / "out")
    assert (contents(tmp_path), sorted(tmp_path.rglob("*"))) == (before, names)


@pytest.mark.parametrize("format", FORMATS)
def test_an_output_that_cannot_be_written(tmp_path, format):
    (tmp_path / "file").touch()
    with pytest.raises(ScrapixError, match="Cannot write"):
        export([page("/a")], format, tmp_path / "file" / "out")
    is_folder = format in ("markdown", "llms-txt")
    for wrong in [tmp_path / "file", Path("-")] if is_folder else [tmp_path]:
        with pytest.raises(ConfigError, match="folder"):
            export([page("/a")], format, wrong)


def test_links_permissions_and_pipes_survive(tmp_path):
    real, link, pipe = tmp_path / "real", tmp_path / "link", tmp_path / "pipe"
    real.touch(mode=0o600)
    link.symlink_to(real)
    export([{"uid": "a"}], "jsonl", link)
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ('{"uid":"a"}\n', 0o600)
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_text)
        export([{"uid": "a"}], "jsonl", pipe)
    assert received.result() == real.read_text()
