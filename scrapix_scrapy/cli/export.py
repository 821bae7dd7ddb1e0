"""`scrapix export`."""

from argparse import Namespace
from pathlib import Path

from scrapix_scrapy import exports
from scrapix_scrapy.cli.indexes import named_index
from scrapix_scrapy.cli.terminal import say_json, tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Chunks
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.exports.changes import History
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
    chunks = config.features.chunks or Chunks()
    shape = {"by": arguments.by, "filter": arguments.filter}
    shape |= {"max_chars": chunks.max_chars, "min_chars": chunks.min_chars}
    if arguments.since:
        changes = changes_since(config, arguments.since, index, State.open(Environment.read()))
        compares_rows = arguments.format == "rag" and arguments.by != "page"
        history = History(changes.earlier_jobs, changes.replaced if compares_rows else ())
        count = exports.export_changes(
            changes.deletions, changes.upserts, arguments.format, output, history=history, **shape
        )
    else:
        if arguments.file and not arguments.owner:
            documents = documents_of_all_runs(config, index)
        else:
            documents = index.scan(arguments.owner)
        count = exports.export(documents, arguments.format, output, **shape)
        if arguments.filter and not count:
            tell("warning: no document matches --filter")
    if arguments.json:
        say_json({"records": count, "output": arguments.output})
    else:
        tell(f"Wrote {count:,} records to {arguments.output}")
