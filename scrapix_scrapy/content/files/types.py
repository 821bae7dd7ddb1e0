"""Detecting file types by their first bytes, since servers and names get their types wrong."""

import re

PDF, CSV, RTF = "application/pdf", "text/csv", "application/rtf"
ZIP, OLE = "application/zip", "application/x-ole-storage"

_SIGNATURE = re.compile(
    rb"(PK\x03\x04)|(\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1)"
    rb"|(?:\xef\xbb\xbf)?\s{0,1000}(?:(%PDF-\d)|(\{\\rtf)|((?i:<!doctype html|<html)))"
)
_SIGNED = (ZIP, OLE, PDF, RTF, "text/html")
_OFFICE = re.compile(
    r"application/(vnd\.(openxmlformats-officedocument|oasis\.opendocument)\..+"
    r"|vnd\.ms-(word|excel|powerpoint).*|msword|epub\+zip|rtf|x-ole-storage)|text/rtf"
)
_TABLES = {CSV, "application/csv", "text/x-csv", "text/tab-separated-values"}


def true_type(claimed: str, name: str, body: bytes) -> str:
    """The media type of a file's content. That of anything else stays as it is claimed."""
    match = _SIGNATURE.match(body)
    signed = _SIGNED[match.lastindex - 1] if match and match.lastindex else None
    if signed == "text/html":
        return signed if claimed in _TABLES or feature_for(claimed) else claimed
    if signed:
        is_office = signed in (ZIP, OLE) and claimed != RTF and _OFFICE.fullmatch(claimed)
        return claimed if is_office else signed
    is_named_table = name.lower().endswith((".csv", ".tsv")) and "html" not in claimed
    return CSV if claimed in _TABLES or is_named_table else claimed


def feature_for(media_type: str) -> str | None:
    """The name of the feature that reads files of this type."""
    if media_type == PDF:
        return "pdf"
    return "documents" if media_type in (CSV, ZIP) or _OFFICE.fullmatch(media_type) else None
