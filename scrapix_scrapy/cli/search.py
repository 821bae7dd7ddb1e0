"""`scrapix search`."""

from argparse import Namespace

from scrapix_scrapy.cli.indexes import named_index
from scrapix_scrapy.cli.terminal import say_json, tell
from scrapix_scrapy.errors import printable
from scrapix_scrapy.stores.index import Hit


def search(arguments: Namespace) -> None:
    index, config = named_index(arguments)
    if arguments.hybrid:
        from scrapix_scrapy.cli.hybrid import hybrid_hits

        hits = hybrid_hits(index, config, arguments.query, arguments.limit, arguments.offset)
    else:
        hits = index.search(arguments.query, arguments.limit, arguments.offset)
    for hit in hits:
        hit.document.pop("_vectors", None)
    if arguments.json:
        say_json({"hits": [hit.document for hit in hits]})
    elif hits:
        show_hits(hits, first=arguments.offset + 1)
    else:
        tell("No hits")


def show_hits(hits: list[Hit], first: int) -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    for rank, (document, snippet) in enumerate(
        ((hit.document, hit.snippet) for hit in hits), first
    ):
        levels = [document.get(f"hierarchy_lvl{level}") for level in range(1, 7)]
        title = document.get("title") or " > ".join(filter(None, levels)) or "(no title)"
        link = document.get("block_url") or document.get("url")
        console.print(Text(f"{rank:>2}. {printable(title)}", "bold"), soft_wrap=True)
        console.print(Text(f"    {printable(link)}", "cyan"), soft_wrap=True)
        words = Text.assemble(
            *((printable(text), "bold yellow" * matched) for text, matched in snippet)
        )
        console.print(Padding(words, (0, 0, 1, 4), expand=False))
