"""PDF and office files for a test's site."""

import mimetypes
from pathlib import Path

from tests.support.site import Reply, html

SAMPLES = Path(__file__).parents[1] / "files" / "samples"


def sample(name):
    return (SAMPLES / name).read_bytes()


def serve(site, files):
    """`files` maps a path to bytes, which get the type that its name implies, or to a Reply."""
    site.pages["/"] = html("Home", *files)
    for path, file in files.items():
        content_type = mimetypes.guess_type(path)[0] or "application/octet-stream"
        site.pages[path] = Reply(file, content_type=content_type) if type(file) is bytes else file


def one_page_pdf(stream, stream_keys=b""):
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources%s>>" % font,
        b"<</Length %d%s>>stream\n%s\nendstream" % (len(stream), stream_keys, stream),
    ]
    body, table = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    return body + table + b"trailer<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % len(body)
