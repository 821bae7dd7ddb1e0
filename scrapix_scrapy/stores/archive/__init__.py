"""The archive of raw responses: WARC segments in a directory or on S3."""

from pathlib import Path

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.stores.archive.archive import Archive
from scrapix_scrapy.stores.archive.directory import DirectorySegments
from scrapix_scrapy.stores.archive.prune import PruneResult
from scrapix_scrapy.stores.archive.records import Capture, Position, Removal
from scrapix_scrapy.stores.index.files import safe_name

__all__ = ["Archive", "Capture", "Position", "PruneResult", "Removal", "open_archive"]


def open_archive(config: CrawlConfig, state_dir: Path) -> Archive:
    """The archive of a config's index and owner. Opening it touches neither disk nor network."""
    folders = (safe_name(config.index), safe_name(config.owner))
    # Any header that the config supplies may be a key, whatever its name.
    secret_headers = [*config.headers, *(config.auth.headers if config.auth else ())]
    url = config.archive.url
    if url and url.startswith("s3://"):
        from scrapix_scrapy.stores.archive.s3 import S3Segments

        bucket, *prefix = filter(None, url.removeprefix("s3://").split("/"))
        return Archive(S3Segments(bucket, "/".join([*prefix, *folders])), secret_headers)
    root = Path(url).expanduser() if url else state_dir / "archive"
    return Archive(DirectorySegments(root.joinpath(*folders)), secret_headers)
