"""An item as the pipelines read and fill it."""

import logging
from typing import Any

from itemadapter import ItemAdapter

from scrapix_scrapy.pipelines.chain import Chain
from scrapix_scrapy.pipelines.derived import Derived
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.worker.page.item_fields import ItemFields, as_text

logger = logging.getLogger(__name__)


class ItemView:
    """An item of any type, with the fields that earlier pipelines made and it could not take."""

    def __init__(self, item: Any, names: ItemFields, derived: Derived, chain: Chain) -> None:
        self.item, self.names, self.derived, self._chain = item, names, derived, chain
        self._fields = item if isinstance(item, dict) else ItemAdapter(item)

    def get(self, name: str) -> Any:
        own = None if name == self.names.html else self._fields.get(name)
        return own or self.derived.fields.get(name, own)

    def text(self, name: str) -> str:
        return as_text(self.get(name))

    def document(self) -> Document:
        return self.names.document(self.item) | {
            name: self.get(name) for name in self.derived.fields
        }

    def fill(self, name: str, value: Any) -> None:
        """Set the item's field, or keep the value for the index if the item cannot take it."""
        if name != self.names.html and self._set(name, value):
            return
        self.derived.fields[name] = value
        if name == "content":
            return
        kind = type(self.item).__name__
        message = f"{kind} has no field `{name}` that can be set, so " + (
            "the index gets it, and feeds and your pipelines do not"
            if self._chain.has_index
            else "it is made and lost: declare that field, or enable IndexPipeline"
        )
        if self._chain.is_first_time(message):
            logger.log(logging.INFO if self._chain.has_index else logging.ERROR, "%s", message)

    def _set(self, name: str, value: Any) -> bool:
        try:
            self._fields[name] = value
        except (KeyError, AttributeError, TypeError, ValueError):
            # Not declared, frozen, or refused by a validator.
            return False
        return True
