"""Item pipelines. Each works in a job, or standalone in any Scrapy project on any item type."""

from scrapix_scrapy.pipelines.ai import AiPipeline
from scrapix_scrapy.pipelines.archive import ArchivePipeline
from scrapix_scrapy.pipelines.dedup import DedupPipeline
from scrapix_scrapy.pipelines.index import IndexPipeline
from scrapix_scrapy.pipelines.markdown import MarkdownPipeline

__all__ = ["AiPipeline", "ArchivePipeline", "DedupPipeline", "IndexPipeline", "MarkdownPipeline"]
