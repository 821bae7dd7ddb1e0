"""What a stage can conclude about a page. Stages return these, and `Outcomes` records them."""

from dataclasses import dataclass, field

from scrapy.exceptions import IgnoreRequest

from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.stores.archive import Capture
from scrapix_scrapy.stores.index import Document

NO_TEXT = "no text"


@dataclass(frozen=True)
class Archived:
    """A response's place in the archive."""

    payload_hash: str = ""
    capture: Capture | None = None
    """The record to write. None if the archive has this payload, or is off."""


@dataclass(frozen=True)
class Reading:
    """What a response said that the ledger keeps."""

    links: list[str] | None = None
    """None if the ledger cannot repeat what the page led to."""
    etag: str = ""
    last_modified: str = ""
    title: str = ""
    fingerprint: Fingerprint | None = None
    """None keeps the title and the hashes of the earlier text."""
    canonical_key: str = ""
    """The key of its canonical URL, if that is another page."""
    seen_simhash: int | None = None
    is_notice: bool = False
    """See `Entry` for these two."""
    template: str = ""
    """See `Entry`."""
    kept_share: float = 1
    """How much of the page's prose its documents have, if that was a guess."""
    missing: tuple[str, ...] = ()
    """Fields or scanned pages that its documents lack, each with the cause."""
    is_repeatable: bool = False
    """The same response would give the same documents, so the next crawl may accept a 304."""
    archived: Archived = field(default_factory=Archived)


@dataclass(frozen=True)
class Requeue:
    """Give the task back to the frontier. It counts as a try only if the task says so."""

    task: Task
    wait: float = 0
    failure: str = ""
    """The transient failure that this retries, if any."""


@dataclass(frozen=True)
class TransientFailure:
    """Try again later, or fail if the tries are used up."""

    reason: str
    retry_after: float | None = None


@dataclass(frozen=True)
class Failed:
    """The page could not be fetched or read. Its documents stay as they were."""

    reason: str
    archived: Archived = field(default_factory=Archived)
    """The response that a spider's code failed on, to re-extract once that code is corrected."""


@dataclass(frozen=True)
class Untouched:
    """The task is done, and the page's ledger entry and documents stay as they were."""

    status: str
    reason: str = ""
    is_unreached: bool = False
    """It was not allowed to be fetched, so the `replace` strategy removes it."""


@dataclass(frozen=True)
class Gone:
    """There is no page at this URL: it answers 404 or 410, or redirects."""

    status: str
    reason: str
    target_key: str = ""


@dataclass(frozen=True)
class NoDocuments:
    """The page exists and gives no documents. Any that it had are removed when the job ends."""

    status: str
    reason: str
    reading: Reading = field(default_factory=Reading)
    duplicate_of: list[str] | None = None
    """The key and the text hash of the page that is indexed in its place."""


@dataclass(frozen=True)
class Held:
    """The page may be a login or error page. The leader decides when the job ends."""

    reading: Reading
    evidence: dict[str, str | bool]


@dataclass(frozen=True)
class Deferred:
    """The page gives its documents once the site's template has been learnt."""

    reading: Reading


@dataclass(frozen=True)
class Indexed:
    """The page's documents have been through the item pipelines."""

    reading: Reading
    digests: dict[str, str]
    """Of all its documents, by uid."""
    writes: list[Document]
    """Those that differ from what the index has."""
    size: int
    """Their bytes, as JSON."""


Result = (
    Requeue | TransientFailure | Failed | Untouched | Gone | NoDocuments | Held | Deferred | Indexed
)


@dataclass(frozen=True)
class Extracted:
    """Not yet a result: documents that have to go through the item pipelines first."""

    reading: Reading | None
    """None if the page answered 304, and its documents were read from the index for a feed."""
    documents: list[Document]
    checks_duplicates: bool = False
    reason_if_empty: str = "no document reached the index"


class PageDecided(IgnoreRequest):
    """Carries a result out of a middleware or a pipeline, which cannot return one."""

    def __init__(self, result: Result) -> None:
        super().__init__(type(result).__name__)
        self.result = result
