import pytest

from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import document_uid

URL = "https://example.com/café"


@pytest.mark.parametrize("links", [None, [], [URL], [f"{URL}/{n}" for n in range(2000)]])
def test_an_entry_reads_as_it_was_written(links):
    entry = Entry(
        URL,
        documents={"block": ["a", "job"], document_uid(URL): ["b", "job"]},
        title='Two\nlines, "quoted"',
        simhash=0,
        held={"cause": "x"},
        packed_links=b"" if links is None else Entry.pack_links(links),
    )
    read = Entry.from_bytes(entry.to_bytes())
    assert (read, read.links, list(read.documents)) == (entry, links, list(entry.documents))
