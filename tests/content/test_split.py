"""Blocks, DocSearch records and chunks."""

import re
import uuid

import pytest
from markdown_it import MarkdownIt

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.page import read_page

URL = "https://example.com/docs/guide/tea"
PAGE_UID = str(uuid.uuid5(uuid.NAMESPACE_DNS, URL))
SPLITS = ["block_split", "docsearch", "chunks"]
PAGE = """<html lang=en><title>Tea | Zanzibar</title>
    <script type=application/ld+json>{"a": 1}</script>
    <main><h1>Tea</h1><p>Hi</p><h2 id=brew>Brew</h2><h3 id=hot>Hot</h3><p>Boil.</p><p>Pour.</p>
    <h2>Serve</h2><p>In cups.</p><h2 id=brew>Again</h2></main>"""


def split(text, media_type="text/html", **features):
    """Chunks are not merged unless the test asks for it."""
    if "chunks" in features:
        features["chunks"] = {"min_chars": 0} | features["chunks"]
    config = CrawlConfig.model_validate({"start_urls": [URL], "features": features})
    return read_page(text, URL, config, media_type).documents


def chunks(text, limit, media_type="text/html"):
    return split(text, media_type, chunks={"max_chars": limit})


def test_blocks():
    blocks = split(PAGE, block_split={})
    assert [(block["block_url"].removeprefix(URL), block["content"]) for block in blocks] == [
        ("#block-0", "Hi"),
        ("#hot", "Boil. Pour."),
        ("#block-2", "In cups."),
        ("#block-3", "Again"),
    ]
    assert blocks[1] == {
        "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{URL}#hot")),
        "url": URL,
        "domain": "example.com",
        "source": "example.com",
        "title": "Tea | Zanzibar - Hot",
        "urls_tags": ["Tea", "Brew", "Hot"],
        "language": "en",
        "h1": "Tea",
        "h2": "Brew",
        "h3": "Hot",
        "anchor": "hot",
        "block_url": f"{URL}#hot",
        "content": "Boil. Pour.",
        "parent_document_id": PAGE_UID,
        "page_block": 1,
    }


@pytest.mark.parametrize("kind", SPLITS)
def test_the_first_document_keeps_the_whole_page(kind):
    extra = {"markdown": {}, "schema": {}, "custom_selectors": {"selectors": {"name": "h1"}}}
    [whole] = split(PAGE, **extra)
    first, *rest = documents = split(PAGE, **extra, **{kind: {}})
    assert first["page_markdown" if kind == "chunks" else "markdown"] == whole["markdown"]
    assert (first["schema"], first["custom"]) == ({"a": 1}, {"name": "Tea"})
    assert not any({"schema", "page_markdown"} & set(each) for each in rest)
    assert [each["page_block"] for each in documents] == list(range(len(documents)))
    assert {each["parent_document_id"] for each in documents} == {PAGE_UID}


@pytest.mark.parametrize("kind", SPLITS)
def test_uids_are_distinct_with_repeated_and_missing_ids(kind):
    html = "<h2 id=block-1>A</h2>x" + "<h2>A</h2>x<h2 id=top>A</h2>x" * 3
    documents = split(f"<main>{html}</main>", **{kind: {}})
    assert len({each["uid"] for each in documents}) == len(documents) >= 7


@pytest.mark.parametrize("converter", ["fast", "markdownify"])
@pytest.mark.parametrize("kind", SPLITS)
@pytest.mark.parametrize(
    ("section", "fragment"),
    [
        ("<section id=s><h2 id=own>Two</h2>x</section>", "#own"),
        ("<h2><a id=inner class=anchor href=#inner>#</a>Two</h2>x", "#inner"),
        ("<section id=wrap><div><h2>Two</h2></div>x</section>", "#wrap"),
        ("<a name=old></a>\n<h2>Two</h2>x", "#old"),
        ("<div id=s><i id=t></i><h2>Two<a class=headerlink href=#s>¶</a></h2>x</div>", "#s"),
        ("<h2 id='é 1'><code>a_b</code> *Two*</h2>x", "#%C3%A9%201"),
        ("<div id=box><p>Lead</p><h2>Two<a href=#gone>#</a></h2>x</div>", None),
    ],
)
def test_anchors_are_real_ids(section, fragment, kind, converter):
    html = f"<main><div id=shell><h1>One</h1><p>Lead</p>{section}</div></main>"
    first, *_, last = split(html, markdown={"converter": converter}, **{kind: {}})
    assert not first.get("anchor")
    if fragment:
        assert last.get("block_url", last["url"]) == URL + fragment
    else:
        assert not last.get("anchor")


def test_docsearch_records():
    title, _, brew, hot, *_ = records = split(PAGE, docsearch={})
    assert (title["type"], title["url"], title["hierarchy_lvl1"]) == ("lvl1", URL, "Tea")
    assert "Zanzibar" in title["content"]
    assert (brew["type"], brew["content"]) == ("lvl2", None)
    assert [hot[f"hierarchy_lvl{n}"] for n in range(5)] == [
        "Documentation",
        "Tea",
        "Brew",
        "Hot",
        None,
    ]
    assert [hot[f"hierarchy_radio_lvl{n}"] for n in range(4)] == [None, None, None, "Hot"]
    assert (hot["url"], hot["anchor"], hot["level"]) == (f"{URL}#hot", "#hot", 80)
    assert (hot["type"], hot["content"]) == ("content", "Boil.\nPour.")
    assert [record["position"] for record in records] == list(range(len(records)))


@pytest.mark.parametrize("kind", SPLITS)
def test_an_oversized_paragraph_keeps_its_heading_and_every_word(kind):
    words = [f"w{number}" for number in range(5000)]
    documents = split(f"<h2 id=big>Big</h2><p>{' '.join(words)}</p>", **{kind: {}})
    parts = [each for each in documents if each["content"]]
    assert len(parts) >= 3
    assert {(p.get("h2") or p["hierarchy_lvl2"], p["anchor"].lstrip("#")) for p in parts} == {
        ("Big", "big")
    }
    assert " ".join(p["content"] for p in parts).removeprefix("Big ").split() == words


def test_chunks_follow_headings():
    found = chunks(PAGE, 2000)
    assert [(chunk["heading_path"], chunk["markdown"]) for chunk in found] == [
        (["Tea"], "# Tea\n\nHi"),
        (["Tea", "Brew", "Hot"], "## Brew\n\n### Hot\n\nBoil.\n\nPour."),
        (["Tea", "Serve"], "## Serve\n\nIn cups."),
        (["Tea", "Again"], "## Again"),
    ]
    assert (found[1]["block_url"], found[1]["content"]) == (f"{URL}#hot", "Brew Hot Boil. Pour.")
    assert found[2]["block_url"] == URL


def test_a_chunks_id_survives_edits_elsewhere():
    edited = PAGE.replace("<h1>Tea</h1><p>Hi", "<h1>Chai</h1><p>Hello<h2>Serve</h2><p>New")
    before, after = ({c["markdown"]: c["uid"] for c in chunks(h, 2000)} for h in (PAGE, edited))
    assert len(unchanged := before.keys() & after.keys()) == 3
    assert all(before[markdown] == after[markdown] for markdown in unchanged)


def merged_chunks(*lengths, levels=None):
    html = "".join(
        f"<h{level} id=s{number}>S{number}</h{level}><p>{f'w{number} ' * (length // 3)}"
        for number, (length, level) in enumerate(zip(lengths, levels or [2] * 99, strict=False))
    )
    return split(f"<main>{html}</main>", chunks={"max_chars": 1000, "min_chars": None})


@pytest.mark.parametrize(
    ("lengths", "levels", "groups", "anchors"),
    [
        ([300, 20, 300], None, ["01", "2"], "02"),
        ([300, 20, 300], [2, 2, 3], ["0", "12"], "02"),
        ([300, 20], [1, 1], ["0", "1"], "01"),
        ([20, 300], None, ["01"], "1"),
        ([300, 60, 63, 60, 63], None, ["0", "12", "34"], "024"),
        ([980, 30, 980], None, ["0", "1", "2"], "012"),
    ],
)
def test_a_tiny_chunk_joins_a_neighbour_that_has_room(lengths, levels, groups, anchors):
    found = merged_chunks(*lengths, levels=levels)
    assert ["".join(re.findall(r"# S(\d)", each["markdown"])) for each in found] == groups
    assert "".join(each["anchor"][1:] for each in found) == anchors
    assert max(len(each["markdown"]) for each in found) <= 1000


@pytest.mark.parametrize(
    "heading",
    [
        "<h2 id=b><a href=#b>Brew</a></h2>",
        "<h2 id=b><a href='/docs/guide/tea#toc-1'>Brew</a></h2>",
        "<a href=#b><h2 id=b>Brew</h2></a>",
    ],
)
def test_a_heading_does_not_link_to_its_own_page(heading):
    other = "<h2><a href=/other#b>Other</a></h2><p>See <a href=#b>above</a>."
    own, linked = chunks(f"<main>{heading}<p>Boil.</p>{other}</main>", 2000)
    assert (own["markdown"], own["anchor"]) == ("## Brew\n\nBoil.", "b")
    assert linked["markdown"] == f"## [Other](https://example.com/other#b)\n\nSee [above]({URL}#b)."


def code_in(documents):
    tokens = [token for each in documents for token in MarkdownIt().parse(each["markdown"])]
    return [token.content for token in tokens if token.type == "fence"]


@pytest.mark.parametrize("around", ["{}", "<ol><li>{}</ol>", "<blockquote>{}</blockquote>"])
@pytest.mark.parametrize(("lines", "is_cut"), [(18, False), (100, True)])
def test_code_is_cut_only_when_it_alone_is_too_large(around, lines, is_cut):
    code = "".join(f"# line {number:02}\n" for number in range(lines))
    inner = f"<p>{'word ' * 30}</p><pre>{code}</pre>"
    found = chunks(f"<main><h2>A heading of some length</h2>{around.format(inner)}</main>", 200)
    assert max(len(chunk["markdown"]) for chunk in found) <= 200
    assert "".join(code_in(found)) == code
    assert (len(code_in(found)) > 1) == is_cut


def test_each_part_of_a_long_table_has_its_header():
    rows = "".join(f"<tr><td>row{number}<td>v" for number in range(50))
    found = chunks(f"<table><tr><th>A<th>B{rows}</table>", 120)
    assert all(chunk["markdown"].startswith("| A | B |\n| --- | --- |\n| row") for chunk in found)
    assert sum(chunk["markdown"].count("row") for chunk in found) == 50


def test_markdown_splits_at_headings_but_not_at_comments():
    text = "---\ntitle: Named\n---\nOne\n===\n\n```\n# comment\n```\n\n## Two\n\n[a]\n\n[a]: /b\n"
    blocks = split(text, "text/markdown", block_split={})
    assert [block["title"] for block in blocks] == ["Named", "Named - One", "Named - Two"]
    assert "".join(c["markdown"] for c in chunks(text, 100, "text/markdown")).count("[a]") == 2
    assert [c["heading_path"] for c in chunks(text, 100, "text/plain")] == [[]]


def test_chunks_of_a_real_manual_are_bounded_and_lose_no_word(django_manual):
    for name in ("ref/models/querysets", "intro/tutorial01", "ref/templates/builtins"):
        found = chunks((django_manual / f"{name}.html").read_text(), 500)
        assert max(len(chunk["markdown"]) for chunk in found) <= 500
        kept = {word for chunk in found for word in chunk["markdown"].split()}
        assert {word for word in found[0]["page_markdown"].split() if word.isalnum()} <= kept
        assert all(chunk.get("anchor") for chunk in found if len(chunk["heading_path"]) > 1)


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("", "> quoted{n}\nlazy{n}\n"),
        ("", "> # quoted{n}\nlazy{n}\n"),
        ("|a" * 50 + "\n" + "|-" * 50 + "\n", "row{n}\n"),
    ],
)
def test_a_quote_or_table_that_is_ended_early_loses_no_word(opening, unit):
    text = opening + "".join(unit.format(n=n) for n in range(100))
    content = " ".join(each["content"] for each in chunks(text, 1000, "text/markdown"))
    assert content.split() == re.findall(r"\w+", text)


def test_a_header_too_wide_for_a_chunk_is_cut_between_its_cells():
    words = [f"column{n}" for n in range(60)]
    text = f"|{'|'.join(words)}|\n{'|-' * 60}|\n"
    content = " ".join(each["content"] for each in chunks(text, 300, "text/markdown"))
    assert re.findall(r"\w+", content) == words


def test_a_paragraph_that_is_read_in_pieces_loses_no_word():
    words = [f"w{n}" for n in range(10_000)]
    [chunk] = chunks("[link]: /a\n\n" + " ".join(words) + " [link]", 100_000, "text/markdown")
    assert chunk["content"].split() == [*words, "link"]
