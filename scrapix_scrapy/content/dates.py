"""The dates of sitemaps and feeds."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


def listed_date(text: str) -> float:
    """Unix seconds from a W3C or an RFC 822 date, or 0. With no zone it is read in UTC."""
    for parse in (lambda it: datetime.fromisoformat(it.upper()), parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(text.strip()[:100])
            return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0)
    return 0
