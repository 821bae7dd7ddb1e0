"""Reading one section of an indexed page."""

import pytest

from scrapix_scrapy.exports.anchors import section_at
from scrapix_scrapy.exports.pages import pages

BODY = """<h1>Kettle</h1><p>Hello.<h2 id=one>Usage</h2><p>First.<h2 id='é 2'>Usage</h2><p>Second.
    <pre># no heading</pre><h3 id=tap>Tap</h3><p>Turn.<h2>Pour it</h2><p>Tilt."""


@pytest.mark.parametrize("split", [None, "block_split", "chunks", "docsearch"])
def test_a_section_comes_with_its_subsections(crawled, split):
    [page] = pages(crawled({"/": ("Kettle", BODY)}, split))
    assert section_at(page, "%C3%A9%202") == (
        "## Usage\n\nSecond.\n\n```\n# no heading\n```\n\n### Tap\n\nTurn."
    )
    assert section_at(page, "one") == "## Usage\n\nFirst."
    assert section_at(page, "pour-it") == "## Pour it\n\nTilt."
    assert section_at(page, "missing") is None


@pytest.mark.parametrize("split", ["block_split", "docsearch"])
def test_with_no_markdown_it_is_plain_text(crawled, split):
    [page] = pages(crawled({"/": ("Kettle", BODY)}, features={split: {}}))
    assert section_at(page, "one") == "Usage\n\nFirst."
    assert section_at(page, "tap") == "Tap\n\nTurn."


@pytest.mark.parametrize("split", [None, "block_split", "docsearch"])
def test_an_entry_of_an_api_reference_is_a_section(crawled, split):
    entries = "<dl><dt id=k.fill>fill()<dd>Adds water.<dt id=k.pour>pour()<dd>Takes it.</dl>"
    [page] = pages(crawled({"/": ("Kettle", f"<h1>Kettle</h1>{entries}")}, split))
    assert section_at(page, "k.fill").split() == ["fill()", "Adds", "water."]
