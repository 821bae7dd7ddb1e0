"""Scrapy signals that a job's worker sends. docs/reference/signals.md gives their arguments.

Connect to them as to Scrapy's own. Handlers run on the event loop, so they must not block.
"""

frontier_synced = object()
"""The frontier has applied this worker's changes, and leased it more requests."""

page_retried = object()
"""A fetch failed with a transient error, and is queued to be made again."""

batch_committed = object()
"""A batch of pages is in the archive, the index and the ledger."""

page_finished = object()
"""A page's outcome is stored, and is about to be acknowledged to the frontier."""
