"""Markdown for items that carry HTML."""

from typing import Any

from itemadapter import ItemAdapter

from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.pipelines.base import Pipeline


class MarkdownPipeline(Pipeline):
    """Fills an item's `markdown`, and its `content` if that is empty, from its `html`.

    The generic spider's documents pass through: their markdown was made when they were parsed.
    """

    def open_standalone(self) -> None:
        self.pool.warm_up()

    async def process_item(self, item: Any) -> Any:
        fields = ItemAdapter(item)
        if not (html := fields.get("html")) or fields.get("markdown"):
            return item
        markdown, text = await self.pool.run(
            Parser.convert, str(html), str(fields.get("url") or "")
        )
        fields["markdown"] = markdown
        declared = ItemAdapter.get_field_names_from_class(type(item))
        if not fields.get("content") and (declared is None or "content" in declared):
            fields["content"] = text
        return item
