"""`scrapix owners`."""

from argparse import Namespace
from contextlib import closing
from dataclasses import asdict
from typing import Any

from scrapix_scrapy.cli.indexes import named_index
from scrapix_scrapy.cli.terminal import say, say_json
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.owners import drop_owner, list_owners
from scrapix_scrapy.jobs.state import State


def owners(arguments: Namespace) -> None:
    check_action(arguments)
    index, config = named_index(arguments)
    with closing(index):
        if arguments.action == "list":
            show_owners(arguments, [asdict(owner) for owner in list_owners(index)])
            return
        with closing(State.open(Environment.read())) as state:
            removed = drop_owner(state, index, config.index, arguments.owner)
    show_dropped(arguments, {"owner": arguments.owner, "removed": removed})


def check_action(arguments: Namespace) -> None:
    if (arguments.action == "drop") != bool(arguments.owner):
        raise ConfigError("use `scrapix owners list` or `scrapix owners drop OWNER`")


def show_owners(arguments: Namespace, found: list[dict[str, Any]]) -> None:
    if arguments.json:
        say_json(found)
        return
    for each in found:
        day = (each["last_crawled_at"] or "")[:10]
        say(f"{each['documents']:>9,} documents  {day:<10}  {each['owner'] or '(no owner)'}")


def show_dropped(arguments: Namespace, dropped: dict[str, Any]) -> None:
    if arguments.json:
        say_json(dropped)
    else:
        say(f"Removed {dropped['removed']:,} documents of {dropped['owner']}")
