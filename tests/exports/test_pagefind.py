import gzip
import json

import pytest

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.exports import export

pytest.importorskip("pagefind")


@pytest.mark.parametrize("split", [None, "block_split", "docsearch", "chunks"])
def test_every_page_is_in_the_bundle_under_its_own_address(crawled, tmp_path, split):
    paths = ["/", "/a", "/a/", "/a/b", "/a//b", "/.well-known/x", "/pagefind.yml", "/" + "x" * 300]
    # Long enough to be a chunk each: tiny ones are merged.
    use, care = (" ".join([sentence] * 40) for sentence in ("It boils.", "Rinse it."))
    body = f"<h1>Kettle</h1><p>{use}</p><h2 id='care'>Care</h2><p>{care}</p>"
    documents = crawled(dict.fromkeys(paths, ("Kettle", body)), split)
    assert export(documents, "pagefind", tmp_path / "out") == len(paths)
    packed = (file.read_bytes() for file in (tmp_path / "out" / "fragment").iterdir())
    pages = [json.loads(gzip.decompress(each).removeprefix(b"pagefind_dcd")) for each in packed]
    assert {page["meta"]["url"] for page in pages} == {f"https://example.com{it}" for it in paths}
    assert {page["content"] for page in pages} == {f"Kettle. {use} Care. {care}"}
    assert {anchor["id"] for page in pages for anchor in page["anchors"]} == {"care"}


def test_no_pages_is_an_error_that_leaves_nothing(tmp_path):
    with pytest.raises(ScrapixError, match="no page"):
        export([], "pagefind", tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
