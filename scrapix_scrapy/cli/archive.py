"""`scrapix archive prune`."""

from argparse import Namespace
from dataclasses import asdict

from scrapix_scrapy.cli.terminal import load, say, say_json
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.jobs.pruning import prune_archive
from scrapix_scrapy.jobs.state import State


def prune(arguments: Namespace) -> None:
    result = asdict(prune_archive(load(arguments.file), State.open(Environment.read())))
    if arguments.json:
        say_json(result)
    else:
        say(", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in result.items()))
