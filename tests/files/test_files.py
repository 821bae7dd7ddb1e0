import io
import struct
import sys
import zipfile
import zlib

import pypdfium2
import pytest

import scrapix_scrapy
from scrapix_scrapy.cli import main
from tests.files.make_samples import WORDS
from tests.support.files import SAMPLES, one_page_pdf, sample, serve
from tests.support.running import Crawled, ask, config_for, crawl, indexed, path_of, save, scrapix
from tests.support.site import Reply, html

FILES_ON = {"pdf": {}, "documents": {}, "markdown": {}, "metadata": {}}
OFFICE = {word: f"{word}.{kind}" for kinds in WORDS.values() for kind, word in kinds.items()}


def found(config_file, words):
    return [path_of(hit["url"]) for hit in ask("search", words, "-f", config_file)["hits"]]


def zipped(entries):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return packed.getvalue()


def encrypted_docx():
    """To a reader, that is a compound file with this stream in place of the document's."""
    doc = bytearray(sample("cormorant.doc"))
    entry = doc.rindex("WordDocument".encode("utf-16-le"))
    name = "EncryptedPackage\0".encode("utf-16-le")
    doc[entry : entry + 66] = name.ljust(64, b"\0") + struct.pack("<H", len(name))
    return bytes(doc)


def docx_of_two_gigabytes():
    """By what its directory declares, which is all that a reader should look at."""
    docx = bytearray(sample("badger.docx"))
    entry = docx.rindex(b"word/document.xml") - 46
    docx[entry + 24 : entry + 28] = struct.pack("<I", 2**31)
    return bytes(docx)


def test_every_format_is_found_by_its_words_and_not_read_twice(site, tmp_path):
    names = OFFICE | {"osprey": "report.pdf"}
    serve(site, {f"/{name}": sample(name) for name in names.values()})
    config = config_for(site, features=FILES_ON)
    documents = {path_of(each["url"]): each for each in crawl(config).documents}
    for word, name in names.items():
        assert found(save(tmp_path, config), word) == [f"/{name}"]
    word_file = documents["/badger.docx"]
    assert word_file["title"] == "Field notes"
    assert word_file["content"] == (
        "Field notes We saw one badger beside the café at dawn. Counts Place Seen Marsh 12"
    )
    assert word_file["markdown"].endswith("| Place | Seen |\n| --- | --- |\n| Marsh | 12 |")
    assert documents["/gannet.xlsx"]["title"] == "gannet.xlsx"
    assert documents["/report.pdf"]["title"] == "Estuary survey 2024"
    assert "Read the tides before" in documents["/report.pdf"]["markdown"]

    site.hits.clear()
    assert crawl(config).counts == {"unchanged": len(names) + 1}
    assert {hit.status for hit in site.page_hits} == {304}


def test_links_to_files_are_followed_only_for_a_feature_that_is_on(site):
    files = {"/a.pdf": sample("report.pdf"), "/b.docx": sample("badger.docx")}
    serve(site, files | {"/get": Reply(sample("albatross.odt"))})
    crawled = crawl(config_for(site, features={"pdf": {}}))
    assert crawled.paths == {"/", "/a.pdf"}
    assert "/b.docx" not in site.asked
    assert crawled.report["/get"]["reason"] == "not a page: application/zip"


def test_content_decides_when_the_type_or_the_name_lies(site):
    files = {
        "/as-html": Reply(sample("report.pdf")),
        "/word.pdf": sample("badger.docx"),
        "/download": sample("heron.xls"),
        "/rich.doc": sample("dormouse.rtf"),
        "/excel.csv": Reply(sample("ibis.csv"), content_type="application/vnd.ms-excel"),
        "/page.xls": html("A table", text="Written as a page").encode(),
        "/bundle": zipped({"a.txt": "no document"}),
        "/about": html("About", text="A file starts with %PDF-1.7 as a rule"),
    }
    serve(site, files)
    crawled = crawl(config_for(site, features=FILES_ON))
    content = {path_of(each["url"]): each["content"] for each in crawled.documents}
    words = ["osprey", "badger", "heron", "dormouse", "ibis", "Written as", "", "as a rule"]
    for path, word in zip(files, words, strict=True):
        assert word in content[path] if word else path not in content
    assert "<" not in content["/page.xls"]
    assert crawled.report["/bundle"]["outcome"] == "skipped"


def test_a_refused_file_leaves_its_document_as_it_was(site, monkeypatch):
    monkeypatch.setenv("DOCUMENT_MAX_SIZE_MB", "2")
    monkeypatch.setenv("MAX_BODY_SIZE_MB", "0.1")
    packer = zlib.compressobj(1)
    spaces = b"".join(packer.compress(b" " * 2**20) for _ in range(260)) + packer.flush()
    spoiled = {
        "/locked.pdf": (sample("locked.pdf"), "encrypted"),
        "/locked.docx": (encrypted_docx(), "encrypted"),
        "/cut.pdf": (sample("report.pdf")[:-300], "truncated"),
        "/empty.pdf": (b"", "truncated"),
        "/cut.docx": (sample("badger.docx")[:-100], "truncated"),
        "/cut": (sample("badger.docx")[:-100], "truncated"),
        "/cut.doc": (sample("cormorant.doc")[:6000], "truncated"),
        "/cut.rtf": (sample("dormouse.rtf")[:-100], "truncated"),
        "/bomb.docx": (docx_of_two_gigabytes(), "expands too far"),
        "/bomb.pdf": (one_page_pdf(spaces, b"/Filter/FlateDecode"), "expands too far"),
        "/large.csv": (b"a,b\n" * 2**20, "too large"),
        "/large.html": (html("Large", text="word " * 30_000).encode(), "too large: over MAX_BODY"),
    }
    # It is over the limit for a page, and under that for a file.
    serve(site, dict.fromkeys(spoiled, sample("lapwing.ppt")))
    config = config_for(site, features=FILES_ON | {"dedup": {"enabled": False}})
    before = crawl(config).documents
    assert len(before) == len(spoiled) + 1

    serve(site, {path: body for path, (body, _) in spoiled.items()})
    after = Crawled(config)
    assert after.error.startswith("12 of 13 pages failed")
    assert after.documents == before
    for path, (_, reason) in spoiled.items():
        assert after.report[path]["outcome"] == "failed"
        assert after.report[path]["reason"].startswith(reason), path


def test_reextraction_splits_a_pdf_with_page_numbers(site, tmp_path):
    serve(site, {"/report.pdf": sample("report.pdf")})
    crawl(config_for(site, features=FILES_ON))
    site.hits.clear()
    for split in ("block_split", "chunks"):
        config = config_for(site, features={"pdf": {}, split: {}})
        assert scrapix("reextract", "-f", save(tmp_path, config)).returncode == 0
        parts = [each for each in indexed(config) if each["url"].endswith(".pdf")]
        for word, page in {"moorhen": 1, "nightjar": 2, "osprey": 3, "pintail": 3}.items():
            (part,) = (each for each in parts if word in each["content"])
            assert part["page_number"] == page
            assert part["block_url"] == site / f"report.pdf#page={page}"
            assert part["h1"] == ("Winter visitors" if word == "pintail" else "Estuary survey")
    assert not site.hits


@pytest.mark.parametrize("extract_links", [True, False])
def test_links_in_a_pdf(site, extract_links):
    pdf = sample("report.pdf").replace(b"http://birds.example/tides", b"/the-tides-of-this-estuary")
    serve(site, {"/report.pdf": pdf})
    site.pages["/the-tides-of-this-estuary"] = html("Tides")
    crawled = crawl(config_for(site, features={"pdf": {"extract_links": extract_links}}))
    assert ("/the-tides-of-this-estuary" in crawled.paths) == extract_links


def test_scanned_pages_are_reported_when_ocr_is_off(site):
    only_scan, saved = pypdfium2.PdfDocument(sample("scanned.pdf")), io.BytesIO()
    only_scan.del_page(2)
    only_scan.del_page(0)
    only_scan.save(saved)
    serve(site, {"/mixed.pdf": sample("scanned.pdf"), "/scan.pdf": saved.getvalue()})
    crawled = crawl(config_for(site, features=FILES_ON))
    assert crawled.paths == {"/", "/mixed.pdf"}
    assert crawled.report["/mixed.pdf"]["reason"] == (
        "indexed without page 2 (scanned, and OCR is off)"
    )
    assert crawled.report["/scan.pdf"]["reason"] == "no text: page 1 (scanned, and OCR is off)"
    assert crawled.status["pages_partial"] == 1


def test_parse_and_scrape_take_files(site, capsys):
    parsed = ask("parse", SAMPLES / "report.pdf", "--format", "blocks,links,metadata")
    assert [block["page_number"] for block in parsed["blocks"]] == [1, 2, 3, 3]
    assert parsed["links"] == ["http://birds.example/tides"]
    serve(site, {"/talk": sample("kestrel.pptx")})
    assert ask("scrape", site / "talk")["markdown"] == "Field talk\n\nThe kestrel nests in spring."
    assert main(["parse", str(SAMPLES / "locked.pdf")]) == 1
    assert capsys.readouterr().err.endswith("locked.pdf: encrypted: the file needs a password\n")


@pytest.mark.parametrize(
    "saved",
    [
        "Name;Price\r\nCafé;3\r\n".encode("cp1252"),
        "Name\tPrice\nCafé\t3\n".encode("utf-16"),
        "sep=;\r\nName;Price\r\nCafé;3\r\n".encode("utf-8-sig"),
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, saved):
    (tmp_path / "prices.csv").write_bytes(saved)
    markdown = ask("parse", tmp_path / "prices.csv")["markdown"]
    assert markdown == "| Name | Price |\n| --- | --- |\n| Café | 3 |"


@pytest.mark.parametrize("top", ["Prices\n", "Prices,\n,\n", "Prices\n\n"])
def test_a_title_row_goes_above_the_real_header(tmp_path, top):
    (tmp_path / "prices.csv").write_text(top + "Name,2024\nTea,3\n")
    markdown = ask("parse", tmp_path / "prices.csv")["markdown"]
    assert markdown == "Prices\n\n| Name | 2024 |\n| --- | --- |\n| Tea | 3 |"


def test_parse_prints_on_a_terminal_that_has_only_ascii():
    result = scrapix("parse", SAMPLES / "ibis.csv", env={"PYTHONIOENCODING": "ascii"})
    assert r"| ibis | Caf\xe9, north | 12 |" in result.stdout


def test_a_long_table_keeps_every_row(tmp_path):
    rows = [f"a_{number} *b*,{number}" for number in range(300)]
    (tmp_path / "long.csv").write_text("\n".join(["Name,Count", *rows]))
    content = ask("parse", tmp_path / "long.csv", "--format", "content")["content"]
    assert content == "Name Count " + " ".join(rows).replace(",", " ")


def test_a_table_of_contents_is_not_taken_for_garbled_text(tmp_path):
    lines = (b"(%d Chapter %s %d) '" % (n, b". " * 50, n * 7) for n in range(1, 30))
    (tmp_path / "a.pdf").write_bytes(
        one_page_pdf(b"BT /F 10 Tf 14 TL 50 700 Td %s ET" % b" ".join(lines))
    )
    assert ask("parse", tmp_path / "a.pdf")["markdown"].count("Chapter") == 29


def test_the_words_of_a_file_are_never_markup(tmp_path):
    words = "Use <script>alert</script> and [this](javascript:go) here"
    (tmp_path / "a.pdf").write_bytes(
        one_page_pdf(b"BT /F 12 Tf 50 700 Td (%s) Tj ET" % words.encode())
    )
    parsed = ask("parse", tmp_path / "a.pdf", "--format", "markdown,content")
    assert parsed["content"] == words
    assert parsed["markdown"].endswith(r"\<script>alert\</script> and [this]\(javascript:go) here")


def test_a_missing_extra_fails_before_the_crawl(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "anydoc", None)
    with pytest.raises(scrapix_scrapy.ConfigError, match=r'pip install "\.\[documents\]"'):
        scrapix_scrapy.crawl(config_for(site, features=FILES_ON))
    assert not site.hits
