"""The API's answers as short texts, since all that a tool returns takes up the agent's context."""

from collections.abc import Sequence

from scrapix_scrapy.client import Json
from scrapix_scrapy.errors import ConfigError, printable
from scrapix_scrapy.jobs.summary import page_counts
from scrapix_scrapy.search.hits import hit_label

PIECE_CHARACTERS = 20_000
_URL_CHARACTERS = 2000


def line(text: object, most: int = 200) -> str:
    given = str(text)
    return printable(given[:most]) + "…" * (len(given) > most)


def piece(text: str, offset: int) -> str:
    """The part of a text from `offset`, cut at a line end if possible, with the next offset."""
    if offset and offset >= len(text):
        raise ConfigError(f"offset: the text has only {len(text)} characters")
    end = offset + PIECE_CHARACTERS
    if end >= len(text):
        return text[offset:]
    end = text.rfind("\n", end - PIECE_CHARACTERS // 4, end) + 1 or end
    left = len(text) - end
    return f"{text[offset:end]}\n[{left} characters are left: call again with offset={end}]"


def page(found: Json) -> str:
    heading = {
        "Title": (found.get("metadata") or {}).get("title"),
        "URL": found["url"],
        "Warning": found.get("warning"),
    }
    lines = [f"{name}: {line(it, _URL_CHARACTERS)}" for name, it in heading.items() if it]
    lines += ["", found.get("markdown") or found.get("content") or "(The page has no text.)"]
    if "links" in found:
        lines += ["", "Links:", *found["links"]]
    return "\n".join(lines)


def hits(found: Json) -> str:
    entries: list[str] = []
    for rank, hit in enumerate(found["hits"], found["offset"] + 1):
        title, url = hit_label(hit), line(hit["_section"]["url"], _URL_CHARACTERS)
        snippet = "".join(part["text"] for part in hit["_snippet"])
        entry = f"{rank}. {line(title)}\n{url}\n{line(snippet, 500)}"
        if sum(map(len, entries)) + len(entry) > PIECE_CHARACTERS:
            break
        entries.append(entry)
    if entries and (seen := found["offset"] + len(entries)) < found["estimatedTotalHits"]:
        entries.append(f"[There are more hits: call again with offset={seen}]")
    for field, counts in found.get("facetDistribution", {}).items() if entries else ():
        values = ", ".join(f"{line(value, 80)} ({count})" for value, count in counts.items())
        entries.append(line(f"{field}: {values or 'no values'}", 1000))
    return "\n\n".join(entries) or "No hits."


def site_map(found: Json) -> str:
    lines = [f"{found['total']} URLs"]
    if "warning" in found:
        lines.append(f"Warning: {line(found['warning'], 500)}")
    lines += [f"{it['url']} {line(it.get('title') or '')}".rstrip() for it in found["links"]]
    return "\n".join(lines)


def job(status: Json, failures: Sequence[Json] = ()) -> str:
    lines = [
        f"job_id: {status['job_id']}",
        f"index_uid: {status['index_uid']}",
        f"status: {status['status']}",
        f"pages: {page_counts(status)}",
    ]
    for name in ("error_message", "warning"):
        if status.get(name):
            lines.append(f"{name}: {line(status[name], 1000)}")
    lines += [f"failed: {line(row['url'], 500)} {line(row['reason'])}" for row in failures]
    if status["status"] in ("pending", "running"):
        lines.append(
            f"Still running, with {status['queued']} URLs queued: follow it with crawl_status."
        )
    elif status["status"] == "completed" and status["capped"] and status["queued"]:
        lines.append(f"{status['queued']} URLs are left: crawl again with resume=true for more.")
    return "\n".join(lines)


def indexes(jobs: Sequence[Json]) -> str:
    """`jobs` come newest first."""
    latest: dict[str, Json] = {}
    for status in jobs:
        latest.setdefault(status["index_uid"], status)
    lines = [
        f"{uid}: {line(' '.join(it['start_urls']), 300)} "
        f"(job {it['job_id']} of {it['started_at'][:10]} is {it['status']})"
        for uid, it in latest.items()
        if not uid.startswith(("scrapix-batch-", "scrapix-extract-"))
    ]
    return "\n".join(lines) or "Nothing has been crawled yet."
