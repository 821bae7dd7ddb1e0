"""Log lines as JSON, when SCRAPIX_LOG_FORMAT is `json`."""

import json
import logging
import os
import traceback
from datetime import UTC, datetime
from functools import cache
from typing import Any

_job_id: str | None = None


def note_job(job_id: str) -> None:
    """Set the job id that later JSON log lines carry."""
    global _job_id
    _job_id = job_id


def wants_json() -> bool:
    return os.environ.get("SCRAPIX_LOG_FORMAT", "").strip() == "json"


def line_format(text_format: str) -> str:
    """The format for a handler. Scrapy recreates its handler, which would drop a formatter."""
    if not wants_json():
        return text_format
    _extend_records()
    return "%(as_json)s"


def log_warnings(text_format: str) -> None:
    """On standard error. A job's final error is left out: whoever asked for the job is told it."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    handler.addFilter(lambda record: not hasattr(record, "is_final_error"))
    logging.basicConfig(handlers=[handler], format=line_format(text_format))


def json_line(at: float, level: str, logger: str, message: str, **fields: object) -> str:
    moment = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    line = {"time": moment, "level": level.lower(), "logger": logger, "message": message}
    return json.dumps(line | {name: value for name, value in fields.items() if value})


class _AsJson:
    def __init__(self, record: logging.LogRecord) -> None:
        # A formatter would print the traceback below the line.
        self._record, self._error, record.exc_info = record, record.exc_info, None

    def __str__(self) -> str:
        record, error = self._record, self._error
        trace = "".join(traceback.format_exception(*error)) if error else None
        parts = record.levelname, record.name, record.getMessage()
        return json_line(record.created, *parts, job_id=_job_id, exception=trace)


@cache
def _extend_records() -> None:
    make = logging.getLogRecordFactory()

    def make_with_json(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        record.as_json = _AsJson(record)
        return record

    logging.setLogRecordFactory(make_with_json)
