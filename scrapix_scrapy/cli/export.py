"""`scrapix export`."""

from argparse import Namespace
from pathlib import Path

from scrapix_scrapy import exports
from scrapix_scrapy.cli.indexes import named_index
from scrapix_scrapy.cli.terminal import say_json, tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Chunks
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.jobs.results import changes_since, documents_of_all_runs
from scrapix_scrapy.jobs.state import State


def export(arguments: Namespace) -> None:
    if arguments.since and not arguments.file:
        raise ConfigError("--since needs the crawl config: give -f FILE")
    if arguments.since and arguments.owner:
        raise ConfigError("--since follows the owner of its job: drop --owner")
    if arguments.output == "-" and arguments.json:
        raise ConfigError("--output - and --json would both print on standard output")
    index, config = named_index(arguments)
    if arguments.owner and not any(index.scan(arguments.owner, ["uid"])):
        raise ScrapixError(f"the index {config.index} has no documents of {arguments.owner!r}")
    output = Path(arguments.output).expanduser()
    shape = {"by": arguments.by, "max_chars": (config.features.chunks or Chunks()).max_chars}
    if arguments.since:
        changes = changes_since(config, arguments.since, index, State.open(Environment.read()))
        count = exports.export_changes(*changes, arguments.format, output, **shape)
    else:
        if arguments.file and not arguments.owner:
            documents = documents_of_all_runs(config, index)
        else:
            documents = index.scan(arguments.owner)
        count = exports.export(documents, arguments.format, output, **shape)
    if arguments.json:
        say_json({"records": count, "output": arguments.output})
    else:
        tell(f"Wrote {count:,} records to {arguments.output}")
