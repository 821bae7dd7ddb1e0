"""Writes samples/ with LibreOffice. The files are committed, so the tests do not need it.

Run it with the `documents` extra installed and `soffice` on PATH.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import pypdfium2

SAMPLES = Path(__file__).parent / "samples"
WORDS = {
    "odt": {"odt": "albatross", "docx": "badger", "doc": "cormorant", "rtf": "dormouse"}
    | {"epub": "egret"},
    "ods": {"ods": "ferret", "xlsx": "gannet", "xls": "heron", "csv": "ibis"},
    "odp": {"odp": "jackdaw", "pptx": "kestrel", "ppt": "lapwing"},
}
NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {
        **{name: name for name in ("office", "text", "table", "style", "presentation")},
        "draw": "drawing",
        "svg": "svg-compatible",
        "fo": "xsl-fo-compatible",
    }.items()
)
STYLES = """<office:styles>
<style:style style:name="Heading_20_1" style:display-name="Heading 1" style:family="paragraph"
 style:default-outline-level="1"><style:text-properties fo:font-size="24pt"/></style:style>
<style:style style:name="Heading_20_2" style:display-name="Heading 2" style:family="paragraph"
 style:default-outline-level="2"><style:text-properties fo:font-size="18pt"/></style:style>
<style:style style:name="Break" style:family="paragraph">
<style:paragraph-properties fo:break-before="page"/></style:style></office:styles>"""


def flat(kind, body, title=""):
    return f"""<?xml version="1.0" encoding="UTF-8"?><office:document {NAMESPACES}
 xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:dc="http://purl.org/dc/elements/1.1/"
 office:version="1.2" office:mimetype="application/vnd.oasis.opendocument.{kind}">
<office:meta><dc:title>{title}</dc:title></office:meta>{STYLES}
<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"""


def heading(level, words):
    style = f'text:style-name="Heading_20_{level}" text:outline-level="{level}"'
    return f"<text:h {style}>{words}</text:h>"


def paragraph(words, new_page=False):
    style = ' text:style-name="Break"' * new_page
    return f"<text:p{style}>{words}</text:p>"


def table(name, *rows):
    cell = '<table:table-cell office:value-type="string">{}</table:table-cell>'.format
    lines = "".join(
        f"<table:table-row>{''.join(cell(paragraph(each)) for each in row)}</table:table-row>"
        for row in rows
    )
    columns = f'<table:table-column table:number-columns-repeated="{len(rows[0])}"/>'
    return f'<table:table table:name="{name}">{columns}{lines}</table:table>'


def text(word):
    body = heading(1, "Field notes") + paragraph(f"We saw one {word} beside the café at dawn.")
    body += heading(2, "Counts") + table("Counts", ("Place", "Seen"), ("Marsh", "12"))
    return flat("text", body)


def sheet(word):
    rows = ("Animal", "Place", "Seen"), (word, "Café, north", "12"), ("otter", "Marsh", "3")
    return flat("spreadsheet", table("Counts", *rows))


def slides(word):
    frame = (
        '<draw:frame presentation:class="{}" svg:x="2cm" svg:y="{}cm" svg:width="20cm"'
        ' svg:height="3cm"><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>'
    ).format
    body = frame("title", 1, "Field talk") + frame("outline", 5, f"The {word} nests in spring.")
    return flat("presentation", f'<draw:page draw:name="One">{body}</draw:page>')


def report():
    link = '<text:a xlink:type="simple" xlink:href="http://birds.example/tides">the tides</text:a>'
    filler = paragraph("The wardens walk the sea wall each morning and write down what they see.")
    body = heading(1, "Estuary survey") + filler * 3 + paragraph(f"Read {link} before the moorhen.")
    body += paragraph("The nightjar was heard on four evenings in June.", True) + filler * 3
    body += paragraph("The osprey came back in the last week of March.", True) + filler * 3
    body += heading(2, "Winter visitors") + paragraph("The pintail stays until February.")
    return flat("text", body, "Estuary survey 2024")


def convert(folder, source, kind, name, options=""):
    path = folder / f"{Path(name).stem}.f{kind}"
    path.write_text(source, encoding="utf-8")
    target = Path(name).suffix[1:] + options
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", target, "--outdir", SAMPLES, path]
    subprocess.run(command, check=True, capture_output=True)


def scan_second_page(folder):
    """The report again, with a picture of its second page in that page's place."""
    document = pypdfium2.PdfDocument(SAMPLES / "report.pdf")
    picture = document[1].render(scale=200 / 72).to_pil().convert("1", dither=0)
    picture.save(folder / "scan.pdf", resolution=200)
    document.del_page(1)
    document.import_pages(pypdfium2.PdfDocument(folder / "scan.pdf"), index=1)
    document.save(SAMPLES / "scanned.pdf")


def main(folder):
    for kind, make in {"odt": text, "ods": sheet, "odp": slides}.items():
        for extension, word in WORDS[kind].items():
            utf8 = ":Text - txt - csv (StarCalc):44,34,76" * (extension == "csv")
            convert(folder, make(word), kind, f"{word}.{extension}", utf8)
    convert(folder, report(), "odt", "report.pdf")
    password = {
        "EncryptFile": {"type": "boolean", "value": "true"},
        "DocumentOpenPassword": {"type": "string", "value": "secret"},
    }
    convert(folder, report(), "odt", "locked.pdf", f":writer_pdf_Export:{json.dumps(password)}")
    scan_second_page(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
