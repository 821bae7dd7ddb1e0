"""`scrapix search`."""

from argparse import Namespace
from contextlib import closing
from typing import Any

from scrapix_scrapy.cli.terminal import say, say_json, tell
from scrapix_scrapy.errors import ConfigError, printable
from scrapix_scrapy.search.hits import SearchRequest, hit_label


def search(arguments: Namespace) -> None:
    from scrapix_scrapy.cli.indexes import named_index
    from scrapix_scrapy.search import run

    index, config = named_index(arguments)
    if arguments.hybrid and not arguments.file:
        raise ConfigError("--hybrid needs -f and a config with features.embeddings, for its model")
    request = SearchRequest(
        arguments.query, arguments.limit, arguments.offset, arguments.filter, arguments.facet or ()
    )
    with closing(index):
        reply = run.search(index, request, hybrid=config if arguments.hybrid else None)
    show_reply(reply, as_json=arguments.json)


def show_reply(reply: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        say_json(reply)
    elif reply["hits"]:
        _show_hits(reply["hits"], first=reply["offset"] + 1)
        for field, counts in reply.get("facetDistribution", {}).items():
            values = ", ".join(f"{value} ({count:,})" for value, count in counts.items())
            say(printable(f"{field}: {values or 'no values'}"))
    else:
        tell("No hits")


def _show_hits(hits: list[dict[str, Any]], first: int) -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    for rank, hit in enumerate(hits, first):
        console.print(Text(f"{rank:>2}. {printable(hit_label(hit))}", "bold"), soft_wrap=True)
        console.print(Text(f"    {printable(hit['_section']['url'])}", "cyan"), soft_wrap=True)
        words = Text.assemble(
            *((printable(it["text"]), "bold yellow" * it["match"]) for it in hit["_snippet"])
        )
        console.print(Padding(words, (0, 0, 1, 4), expand=False))
