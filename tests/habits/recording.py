"""What one crawl did, as JSON that is the same from run to run."""

import json
from collections import Counter
from functools import partial

from itemadapter import ItemAdapter
from scrapy import signals

SIGNALS = {name: it for name, it in vars(signals).items() if type(it) is object}
# How often these are sent depends on timing, in Scrapy too.
UNCOUNTED_SIGNALS = ("bytes_received", "scheduler_empty", "spider_idle")


class Recording:
    def __init__(self, crawler, sites):
        self._crawler, self._sites = crawler, sites
        self._items, self._signals = [], Counter()
        for name, signal in SIGNALS.items():
            crawler.signals.connect(self._receiver(name), signal, weak=False)

    def _receiver(self, name):
        return lambda **arguments: self._receive(name, **arguments)

    def _receive(self, name, item=None, request=None, response=None, reason=None, **others):
        if name == "item_scraped":
            fields = {field: repr(value) for field, value in ItemAdapter(item).items()}
            self._items.append({"type": type(item).__name__, "fields": fields})
        failure = others.get("failure")
        details = [
            getattr(request, "url", None) or getattr(response, "url", None),
            getattr(response, "status", None),
            failure and failure.type.__name__,
            reason,
        ]
        event = " ".join([name, *(str(detail) for detail in details if detail)])
        self._signals[event] = 1 if name in UNCOUNTED_SIGNALS else self._signals[event] + 1

    def result(self, spider_class, addresses):
        """`addresses` gives a name to each host and port, which differ between runs."""
        stats = self._crawler.stats.get_stats()
        requests = [_request(name, hit) for name, site in self._sites.items() for hit in site.hits]
        if spider_class.stops_early:
            return {
                "stats": {"finish_reason": stats.get("finish_reason")},
                "stopped_early": len(requests) < len(spider_class.pages()),
            }
        files = sorted(spider_class.folder.iterdir())
        text = json.dumps(
            {
                "items": self._items,
                "requests": requests,
                "signals": self._signals,
                "stats": stats,
                "notes": spider_class.notes,
                "files": [
                    f"{it.name}: {row}" for it in files for row in it.read_text().splitlines()
                ],
            },
            default=str,
        )
        for address, name in addresses.items():
            text = text.replace(address, name)
        result = json.loads(text)
        for part in ("items", "notes", "files"):
            result[part].sort(key=partial(json.dumps, sort_keys=True))
        if not spider_class.is_ordered:
            result["requests"].sort()
        return result


def _request(site_name, hit):
    headers = sorted(f"{name}: {value}" for name, value in hit.headers.items())
    return " | ".join([f"{site_name} {hit.method} {hit.path}", repr(hit.body), *headers])
