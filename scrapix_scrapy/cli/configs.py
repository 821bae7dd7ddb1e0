"""`scrapix configs`: the configs that a server keeps, and runs on their schedules."""

from argparse import Namespace
from typing import Any

from scrapix_scrapy.cli.terminal import say, say_json, tell
from scrapix_scrapy.client import Client, Json
from scrapix_scrapy.config.loading import expand_variables, read_config
from scrapix_scrapy.errors import ConfigError, ScrapixError

_ALL = 1000


def configs(_: Namespace) -> None:
    raise ConfigError(
        "a server keeps the saved configs and runs their schedules: start `scrapix serve`, "
        "and name it with --api-url or SCRAPIX_API_URL"
    )


def on_server(client: Client, arguments: Namespace) -> None:
    action, name, fields = arguments.action, arguments.name, _fields(arguments)
    if (action == "list") == bool(name):
        raise ConfigError("use `scrapix configs list`, or `scrapix configs ACTION NAME`")
    if fields and action not in ("add", "update"):
        raise ConfigError(f"`scrapix configs {action}` changes no setting: use `update`")
    if (arguments.only or arguments.force) and action != "run":
        raise ConfigError("--only and --force are for `scrapix configs run`")
    if action == "list":
        _show_all(arguments, client.configs(_ALL))
    elif action == "add":
        if "config" not in fields or "name" in fields:
            raise ConfigError("use `scrapix configs add NAME -f FILE`")
        _show(arguments, client.save_config(name, **fields))
    elif action == "show":
        say_json(_named(client, name))
    elif action == "update":
        _show(arguments, client.update_config(_named(client, name)["id"], **fields))
    elif action == "remove":
        record = _named(client, name)
        client.delete_config(record["id"])
        _answer(arguments, record, f"Removed {record['name']}; its jobs and documents stay")
    else:
        options = {"only": arguments.only, "force": arguments.force}
        started = client.trigger_config(_named(client, name)["id"], **options)
        _answer(arguments, started, f"Follow it with: scrapix status {started['job_id']} --watch")


def _fields(arguments: Namespace) -> dict[str, Any]:
    is_enabled = arguments.enabled
    if is_enabled is None and arguments.cron:
        is_enabled = True
    fields = {
        "name": arguments.rename,
        # The server fills in no variable, so they are taken from here.
        "config": arguments.file and expand_variables(read_config(arguments.file), ()),
        "description": arguments.description,
        "cron_expression": arguments.cron,
        "cron_enabled": is_enabled,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _named(client: Client, name_or_id: str) -> Json:
    records = client.configs(_ALL)
    for key in ("id", "name"):
        for record in records:
            if record[key] == name_or_id.strip():
                return record
    raise ScrapixError(f"there is no saved config {name_or_id!r}")


def _answer(arguments: Namespace, answer: Json, line: str) -> None:
    for warning in answer.get("warnings", ()):
        tell(f"warning: {warning}")
    if arguments.json:
        say_json(answer)
    else:
        say(line)


def _show(arguments: Namespace, record: Json) -> None:
    _answer(arguments, record, _line(record))


def _show_all(arguments: Namespace, records: list[Json]) -> None:
    if arguments.json:
        say_json(records)
        return
    if not records:
        tell("No saved configs")
    for record in records:
        say(_line(record))


def _line(record: Json) -> str:
    schedule = "no schedule"
    if expression := record["cron_expression"]:
        upcoming = (record["next_run_at"] or "")[:19].replace("T", " ")
        schedule = f"{expression}, " + (f"next at {upcoming}Z" if upcoming else "disabled")
    problem = f"; its last run could not start: {record['last_error']}"
    return f"{record['id']}  {record['name']}: {schedule}" + problem * bool(record["last_error"])
