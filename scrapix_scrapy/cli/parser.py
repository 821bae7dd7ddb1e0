"""The commands and their options."""

import argparse
from collections.abc import Callable
from typing import NoReturn

from scrapix_scrapy import __version__
from scrapix_scrapy.errors import ConfigError

AddCommand = Callable[..., argparse.ArgumentParser]

_JOB_OPTIONS = {
    "--resume": "continue a job that stopped at max_pages, by as many pages again",
    "--retry-failed": "try the failed pages of the last job again",
    "--fresh": "drop an unfinished job, and fetch every page anew",
    "--force": "override the removal guard, and take over other owners' pages",
    "--dry-run": "show what would change, and write nothing",
    "--changes-only": "keep --output to the documents that this job wrote",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message} (see `{self.prog} --help`)")


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) < 10**12:
            raise argparse.ArgumentTypeError(f"must be a number from {least} up")
        return int(text)

    return number


def build_parser() -> argparse.ArgumentParser:
    common = _Parser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("--json", action="store_true", help="print JSON on standard output")
    common.add_argument(
        "--state-dir", metavar="DIR", help="where state is kept (SCRAPIX_STATE_DIR)"
    )
    common.add_argument("--api-url", metavar="URL", help="drive this server (SCRAPIX_API_URL)")
    common.add_argument("--api-key", metavar="KEY", help="the server's key (SCRAPIX_API_KEY)")
    parser = _Parser(
        "scrapix", parents=[common], description="Keep a search index in step with a website."
    )
    parser.add_argument("--version", action="version", version=f"scrapix {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, parents=[common], help=summary, description=summary)
        added.set_defaults(handler=handler)
        return added

    _add_crawling(command)
    _add_reading(command)
    _add_jobs(command)
    _add_operating(command)
    _add_serving(command)
    return parser


def _add_serving(command: AddCommand) -> None:
    urls = command("map", "mapping.map_urls", "list a site's URLs, from its sitemap and its links")
    urls.add_argument("url", metavar="URL")
    urls.add_argument("--limit", type=int, metavar="N", help="URLs to list (default: 5000)")
    urls.add_argument("--depth", type=int, metavar="N", help="follow links this far (default: 0)")
    urls.add_argument("--search", metavar="TEXT", help="a part of the URL, title or description")
    urls.add_argument("--no-sitemap", action="store_true", help="list only what links lead to")
    urls.add_argument("--no-metadata", action="store_true", help="fetch no page for its title")
    urls.add_argument("--timeout", type=int, default=60, metavar="S", help="seconds to search for")
    serve = command("serve", "serve.serve", "run the REST API")
    serve.add_argument("--host", help="the address to listen on (HOST; default: 127.0.0.1)")
    serve.add_argument("--port", help="the port to listen on (PORT; default: 8080)")
    serve.add_argument(
        "--search-key",
        action="append",
        metavar="KEY=INDEX",
        help="a key for the search box, which can only search those indexes (SCRAPIX_SEARCH_KEYS)",
    )
    configs = command("configs", "configs.configs", "save configs on a server, with schedules")
    configs.add_argument("action", choices=["list", "add", "show", "update", "remove", "run"])
    configs.add_argument("name", nargs="?", metavar="NAME", help="a saved config's name or id")
    configs.add_argument("-f", "--file", help="the crawl config to save")
    configs.add_argument("--cron", metavar="EXPRESSION", help='when to run, in UTC; "" for never')
    configs.add_argument(
        "--enabled", action=argparse.BooleanOptionalAction, help="turn the schedule on or off"
    )
    configs.add_argument("--description", metavar="TEXT", help="what it is for")
    configs.add_argument("--rename", metavar="NAME", help="its new name")
    configs.add_argument(
        "--only", nargs="+", action="extend", metavar="URL", help="run: refresh just these pages"
    )
    configs.add_argument("--force", action="store_true", help="run: override the removal guard")
    mcp = command("mcp", "mcp.mcp", "give a coding agent tools to search, read, scrape and crawl")
    writing = mcp.add_mutually_exclusive_group()
    writing.add_argument(
        "--writable",
        action="append",
        metavar="I,I",
        help="the only indexes to write; * is a glob",
    )
    writing.add_argument("--read-only", action="store_true", help="give no tool that writes")


def _add_crawling(command: AddCommand) -> None:
    crawl = command("crawl", "crawl.crawl", "crawl a site and bring its index up to date")
    crawl.add_argument("urls", nargs="*", metavar="URL", help="where to start")
    crawl.add_argument("-f", "--file", help="a crawl config")
    crawl.add_argument(
        "--start-url", action="append", default=[], metavar="URL", help="where to start"
    )
    crawl.add_argument(
        "--only",
        nargs="+",
        action="extend",
        metavar="URL",
        help="refresh or remove just these pages, even while the site is being crawled",
    )
    crawl.add_argument("--max-pages", type=int, metavar="N", help="fetch at most N pages")
    crawl.add_argument("--max-depth", type=int, metavar="N", help="follow at most N links in a row")
    crawl.add_argument(
        "--concurrency", type=int, metavar="N", help="requests at once, for each worker"
    )
    crawl.add_argument(
        "--delay-ms", type=int, metavar="N", help="time between requests to one host"
    )
    crawl.add_argument("--user-agent", metavar="UA", help="the User-Agent to send")
    crawl.add_argument("--nodes", metavar="URL,URL", help="run on these scrapyd servers, not here")
    crawl.add_argument(
        "--project", default="scrapix", help="the scrapyd project (default: scrapix)"
    )
    crawl.add_argument("--spider", metavar="NAME", help="run this spider of the project on --nodes")
    crawl.add_argument(
        "-a",
        dest="spider_argument",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument for --spider",
    )
    crawl.add_argument("--sync", action="store_true", help="wait for the job, as is the default")
    reextract = command(
        "reextract", "crawl.reextract", "make every document again from the archive"
    )
    reextract.add_argument("-f", "--file", required=True, help="a crawl config")
    for each in (crawl, reextract):
        each.add_argument("--index-uid", metavar="I", help="the index to write")
        each.add_argument("--output", metavar="FILE", help="export the documents as JSON lines")
        each.add_argument(
            "--workers",
            type=_at_least(1),
            default=1,
            metavar="N",
            help="worker processes, on each node",
        )
        each.add_argument("--job", metavar="ID", help="work on this job and no other")
        for option, summary in _JOB_OPTIONS.items():
            each.add_argument(option, action="store_true", help=summary)
        each.add_argument("--silent", action="store_true", help="print only errors")

    validate = command("validate", "validate.validate", "check a crawl config")
    validate.add_argument("file", metavar="FILE")
    archive = command("archive", "archive.prune", "drop superseded captures from the archive")
    archive.add_argument("action", choices=["prune"])
    archive.add_argument("-f", "--file", required=True, help="a crawl config")


def _add_reading(command: AddCommand) -> None:
    search = command("search", "search.search", "search an index")
    search.add_argument("query", metavar="QUERY")
    search.add_argument("--limit", type=_at_least(1), default=10, metavar="N", help="hits to show")
    search.add_argument("--offset", type=_at_least(0), default=0, metavar="N", help="hits to skip")
    search.add_argument("--filter", metavar="EXPRESSION", help="in Meilisearch's syntax")
    search.add_argument("--facet", action="append", metavar="FIELD", help="count its values")
    search.add_argument("--hybrid", action="store_true", help="search by meaning too")
    export = command("export", "export.export", "write an index's documents to files")
    formats = ["jsonl", "rag", "parquet", "markdown", "llms-txt", "pagefind"]
    export.add_argument("--format", choices=formats, default="jsonl", help="(default: jsonl)")
    export.add_argument("--output", required=True, metavar="PATH", help="a file or folder, or -")
    export.add_argument("--by", choices=["page", "chunk"], help="what a row of the rag format is")
    export.add_argument("--since", metavar="JOB", help="only upserts and deletions after this job")
    export.add_argument("--filter", metavar="EXPRESSION", help="only the documents that match")
    export.add_argument("--owner", help="only the documents of this owner")
    owners = command("owners", "owners.owners", "list an index's owners, or delete one's documents")
    owners.add_argument("action", choices=["list", "drop"])
    owners.add_argument("owner", nargs="?", metavar="OWNER", help="the one to drop")
    inspect = command("inspect", "inspect.inspect", "say why a URL is or is not indexed")
    inspect.add_argument("url", metavar="URL", help="as it was copied, or a path on the site")
    inspect.add_argument(
        "--fetch", action="store_true", help="fetch it now, and show what is kept and dropped"
    )
    inspect.add_argument("--all", action="store_true", help="show every link and the whole text")
    for each in (search, export, owners, inspect):
        which = each.add_mutually_exclusive_group(required=True)
        which.add_argument("-f", "--file", help="the crawl config of the index")
        which.add_argument("--index-uid", metavar="I", help="the index")

    scrape = command("scrape", "scrape.scrape", "show what a page would become")
    scrape.add_argument("url", metavar="URL")
    scrape.add_argument("--js", action="store_true", help="render the page in a browser first")
    parse = command("parse", "scrape.parse", "show what a saved page or file would become")
    parse.add_argument("path", metavar="FILE")
    parse.add_argument("--url", help="the address that its links are relative to")
    for each in (scrape, parse):
        each.add_argument(
            "--format",
            action="append",
            metavar="F,F",
            help="markdown (the default), content, html, raw_html, links, images, metadata, "
            "schema, blocks" + ", screenshot" * (each is scrape),
        )
        each.add_argument("-f", "--file", help="a crawl config, for its `content` and features")
        each.add_argument("--selector", metavar="CSS", help="the element that holds the content")
        each.add_argument("--ocr", action="store_true", help="read the scanned pages of a PDF")
        each.add_argument("--whole-page", action="store_true", help="keep the navigation too")


def _add_operating(command: AddCommand) -> None:
    command("worker", "worker.worker", "take jobs as a node of a cluster, through scrapyd")
    doctor = command("doctor", "doctor.doctor", "check the services, the browser and OCR")
    doctor.add_argument("-f", "--file", help="a crawl config, to check what it needs")
    analytics = command("analytics", "analytics.analytics", "show statistics from ClickHouse")
    analytics.add_argument(
        "pipe",
        nargs="?",
        default="top_domains",
        metavar="REPORT",
        help="top_domains (the default), kpis, domain_stats, hourly_stats, daily_stats, "
        "error_distribution, job_stats, job_timeline, job_event_summary or ai_usage",
    )
    analytics.add_argument("--hours", type=int, default=24, metavar="N", help="how far back")
    analytics.add_argument("--limit", type=int, default=100, metavar="N", help="rows to show")
    analytics.add_argument("--domain", metavar="HOST", help="only this host")
    analytics.add_argument("--job-id", metavar="ID", help="only this job")


def _add_jobs(command: AddCommand) -> None:
    jobs = command("jobs", "jobs.jobs", "list jobs, newest first")
    jobs.add_argument("--limit", type=_at_least(1), default=20, metavar="N", help="jobs to show")
    jobs.add_argument("--offset", type=_at_least(0), default=0, metavar="N", help="jobs to skip")
    jobs.add_argument("--status", help="only jobs with this status")
    status = command("status", "jobs.status", "show a job's progress")
    status.add_argument("--watch", action="store_true", help="follow it until it stops")
    report = command("report", "report.report", "list what became of each URL, and why")
    report.add_argument("--all", action="store_true", help="list every URL, not a few of each kind")
    report.add_argument("--csv", action="store_true", help="print every URL as CSV")
    rollback = command("rollback", "rollback.rollback", "put documents back as before a job")
    diff = command("diff", "diff.diff", "show what a job changed in each page's markdown")
    for each in (rollback, diff):
        each.add_argument("-f", "--file", help="the job's config, if its index's key is there")
    for each in (
        status,
        report,
        rollback,
        diff,
        command("events", "jobs.events", "print a job's events, and follow them until it stops"),
        command("pause", "jobs.pause", "pause a job on every node"),
        command("resume", "jobs.resume", "continue a paused job"),
        command("cancel", "jobs.cancel", "end a job on every node, removing nothing"),
    ):
        each.add_argument("job", metavar="JOB", help="its id, or the start of it")
    diff.add_argument("urls", nargs="*", metavar="URL", help="only these pages")
