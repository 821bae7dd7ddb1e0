"""`scrapix analytics`."""

from argparse import Namespace

from scrapix_scrapy.cli.terminal import say, say_json, tell
from scrapix_scrapy.errors import printable
from scrapix_scrapy.monitoring.analytics import repeated_columns, statistics


def analytics(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("hours", "limit", "domain", "job_id")}
    answer = statistics(arguments.pipe, **options)
    if arguments.json:
        say_json(answer)
    elif not answer["data"]:
        tell(f"Nothing was recorded in the last {arguments.hours} hours")
    else:
        repeated = repeated_columns(arguments.pipe)
        names = [column["name"] for column in answer["meta"] if column["name"] not in repeated]
        rows = [names, *([printable(row[name]) for name in names] for row in answer["data"])]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            say("  ".join(map(str.ljust, row, widths)).rstrip())
