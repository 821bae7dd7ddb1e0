"""The commands as they run with --api-url: on a server."""

import json
import sys
from argparse import Namespace
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scrapix_scrapy.cli import configs
from scrapix_scrapy.cli.mapping import map_request, show_map
from scrapix_scrapy.cli.progress import display, headline
from scrapix_scrapy.cli.report_rows import check_format, print_broken_links, print_csv
from scrapix_scrapy.cli.terminal import say, say_json, start_urls, tell
from scrapix_scrapy.client import Client, Json
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import (
    expand_variables,
    load_config,
    merge,
    overrides_from_options,
    read_config,
)
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.jobs.summary import failure_of, page_counts

_JOB_OPTIONS = ("fresh", "resume", "retry_failed", "force", "only")
_ID_LENGTH, _JOBS_SEARCHED = 36, 200


def run(command: str, arguments: Namespace, url: str, key: str | None) -> None:
    if command not in _COMMANDS:
        raise ConfigError("this command works on local state: drop --api-url and SCRAPIX_API_URL")
    with Client(url, key, retries=5) as client:
        if command != "crawl" and "job" in arguments:
            arguments.job = _whole_id(client, arguments.job)
        _COMMANDS[command](client, arguments)


def _whole_id(client: Client, given: str) -> str:
    """A prefix of an id is enough for one of the server's latest jobs."""
    latest = [] if len(given) >= _ID_LENGTH else client.jobs(_JOBS_SEARCHED)
    matches = [job["job_id"] for job in latest if job["job_id"].startswith(given)]
    if len(matches) > 1 and given not in matches:
        raise ScrapixError(f"several jobs start with {given!r}")
    return min(matches, key=len, default=given)


def _refuse(arguments: Namespace, *names: str) -> None:
    for name in names:
        if getattr(arguments, name, None):
            raise ConfigError(f"--{name.replace('_', '-')} does not go with --api-url")


def _crawl(client: Client, arguments: Namespace) -> None:
    _refuse(arguments, "dry_run", "changes_only", "output", "nodes", "job", "spider")
    if arguments.spider_argument:
        raise ConfigError("-a does not go with --api-url")
    if arguments.workers > 1:
        raise ConfigError("--workers does not go with --api-url")
    urls = start_urls(arguments, "")
    # The server fills in no variable, so they are taken from here.
    given = expand_variables(read_config(arguments.file or {}), ())
    config = merge(given, overrides_from_options(vars(arguments) | {"start_urls": urls}))
    created = client.crawl(config, **{name: getattr(arguments, name) for name in _JOB_OPTIONS})
    if not arguments.silent:
        for warning in created.get("warnings", ()):
            tell(f"warning: {warning}")
        tell(f"Job {created['job_id']} is {created['status']}; Ctrl-C stops only this display")
    with display() as show:
        status = client.wait(created["job_id"], progress=None if arguments.silent else show)
    if not arguments.silent:
        tell(_summary(status))
    if arguments.json:
        say_json(status)
    if failure := failure_of(status):
        raise failure


def _summary(status: Json) -> str:
    state = f"{status['status']} after {status['duration_seconds']} s"
    return f"Job {status['job_id']} {state}: {page_counts(status)}"


def _status(client: Client, arguments: Namespace) -> None:
    with display() as show:
        status = (
            client.wait(arguments.job, progress=show)
            if arguments.watch
            else client.status(arguments.job)
        )
    if arguments.json:
        say_json(status)
    else:
        say(_summary(status))
        if "completed_at" not in status:
            say(headline(status))
        if "error_message" in status and not arguments.watch:
            say(f"Error: {status['error_message']}")
    if arguments.watch and (failure := failure_of(status)):
        raise failure


def _jobs(client: Client, arguments: Namespace) -> None:
    from scrapix_scrapy.cli.jobs import show_jobs

    show_jobs(arguments, client.jobs(arguments.limit, arguments.offset, arguments.status))


def _events(client: Client, arguments: Namespace) -> None:
    for event in client.events(arguments.job):
        print(json.dumps(event), flush=True)


def _status_command(change: Callable[[Client, str], Json]) -> Callable[[Client, Namespace], None]:
    def change_status(client: Client, arguments: Namespace) -> None:
        status = change(client, arguments.job)
        if arguments.json:
            say_json(status)
        else:
            say(f"Job {status['job_id']} is {status['status']}")

    return change_status


def _rollback(client: Client, arguments: Namespace) -> None:
    from scrapix_scrapy.cli.rollback import show_rollback

    _refuse(arguments, "file")
    show_rollback(arguments, client.rollback(arguments.job))


def _diff(client: Client, arguments: Namespace) -> None:
    from scrapix_scrapy.cli.diff import show_diffs

    _refuse(arguments, "file")
    show_diffs(arguments, client.diff(arguments.job, arguments.urls))


def _report(client: Client, arguments: Namespace) -> None:
    check_format(arguments)
    status, broken = client.status(arguments.job), list(client.broken_links(arguments.job))
    if arguments.json:
        urls = list(client.report(arguments.job))
        say_json({"status": status, "urls": urls, "broken_links": broken})
        return
    if arguments.csv:
        by_url = {link["url"]: link for link in broken}
        print_csv(client.report(arguments.job), by_url.get)
        return
    say(_summary(status))
    problems = ("removed", "duplicate", "redirected", "skipped", "failed")
    for row in client.report(arguments.job, () if arguments.all else problems):
        say(f"  {row['outcome']:<10}  {row['url']}  {row['reason']}".rstrip())
    print_broken_links(broken, len(broken), shows_all=arguments.all)


def _inspect(client: Client, arguments: Namespace) -> None:
    from scrapix_scrapy.cli.inspect import show_inspection

    uid = _index_uid(arguments)
    show_inspection(arguments, client.inspect(arguments.url, uid, fetch=arguments.fetch))


def _search(client: Client, arguments: Namespace) -> None:
    from scrapix_scrapy.cli.search import show_reply

    uid = _index_uid(arguments)
    options = {name: getattr(arguments, name) for name in ("limit", "offset", "filter", "hybrid")}
    options |= {"index_uid": uid, "facets": arguments.facet, "snippets": True}
    show_reply(client.search(arguments.query, **options), as_json=arguments.json)


def _owners(client: Client, arguments: Namespace) -> None:
    from scrapix_scrapy.cli.owners import check_action, show_dropped, show_owners

    check_action(arguments)
    uid = _index_uid(arguments)
    if arguments.action == "list":
        show_owners(arguments, client.owners(uid))
    else:
        show_dropped(arguments, client.drop_owner(uid, arguments.owner))


def _index_uid(arguments: Namespace) -> str:
    environment = Environment(meilisearch_url="http://localhost/")
    return arguments.index_uid or load_config(arguments.file, environment=environment).config.index


def _view_options(arguments: Namespace) -> dict[str, Any]:
    from scrapix_scrapy.cli.scrape import formats_of

    _refuse(arguments, "file")
    return {
        "formats": formats_of(arguments),
        "include_selectors": [arguments.selector] if arguments.selector else [],
        "only_main_content": not arguments.whole_page,
        "ocr": arguments.ocr,
    }


def _scrape(client: Client, arguments: Namespace) -> None:
    from scrapix_scrapy.cli.scrape import print_view

    options = _view_options(arguments) | {"render_js": arguments.js}
    prints_picture = options["formats"] == ["screenshot"] and not arguments.json
    if prints_picture and sys.stdout.isatty():
        raise ConfigError("a screenshot is a PNG file: add `> page.png`, or --json")
    result = client.scrape(arguments.url, **options)
    if result["success"] and prints_picture:
        sys.stdout.buffer.write(b64decode(result["screenshot"]))
    elif result["success"] or arguments.json:
        print_view(arguments, result)
    if not result["success"]:
        raise ScrapixError(f"{result['url']} answered HTTP {result['status_code']}")


def _parse(client: Client, arguments: Namespace) -> None:
    from scrapix_scrapy.cli.scrape import print_view

    path = Path(arguments.path).expanduser()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    print_view(
        arguments, client.parse(path.name, content, arguments.url, **_view_options(arguments))
    )


def _map(client: Client, arguments: Namespace) -> None:
    show_map(arguments, client.map(**map_request(arguments).model_dump()))


_COMMANDS: dict[str, Callable[[Client, Namespace], None]] = {
    "crawl": _crawl,
    "configs": configs.on_server,
    "status": _status,
    "jobs": _jobs,
    "events": _events,
    "pause": _status_command(Client.pause),
    "resume": _status_command(Client.resume),
    "cancel": _status_command(Client.cancel),
    "report": _report,
    "inspect": _inspect,
    "rollback": _rollback,
    "diff": _diff,
    "search": _search,
    "owners": _owners,
    "scrape": _scrape,
    "parse": _parse,
    "map_urls": _map,
}
