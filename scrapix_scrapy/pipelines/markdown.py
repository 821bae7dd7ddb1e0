"""Markdown for items that carry HTML."""

from typing import Any

from scrapix_scrapy.pipelines.base import Pipeline


class MarkdownPipeline(Pipeline):
    """Fills an item's `markdown`, and its `content` if that is empty, from its HTML.

    The generic spider's documents pass through: their markdown was made when they were parsed.
    """

    def open_standalone(self) -> None:
        self.pool.warm_up()

    async def process_item(self, item: Any) -> Any:
        view = self._view(item)
        if not (html := view.names.html_of(item)) or view.get("markdown"):
            return item
        markdown, text = await self._convert(view, html)
        view.fill("markdown", markdown)
        if not view.get("content"):
            view.fill("content", text)
        return item
