"""The `scrapix` command. Each command's module is imported only when it runs."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from scrapix_scrapy.cli.parser import build_parser
from scrapix_scrapy.errors import ScrapixError, printable

_ALWAYS_LOCAL = ("mcp", "serve", "validate")


@contextmanager
def _process_setup(module: str) -> Iterator[None]:
    if module != "crawl":
        yield
        return
    from scrapix_scrapy.parsing import process

    gc.set_threshold(process.OBJECTS_BETWEEN_COLLECTIONS)
    # As numpy loads, OpenBLAS would keep a thread on each core busy for a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with process.prestarted_fork_server():
        yield
    # Python would otherwise search every module for cycles on its way out.
    gc.freeze()


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A page may hold what the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = build_parser().parse_args(argv)
        arguments.json = getattr(arguments, "json", False)
        if state_dir := getattr(arguments, "state_dir", None):
            os.environ["SCRAPIX_STATE_DIR"] = state_dir
        module, function = arguments.handler.split(".")
        api_url = getattr(arguments, "api_url", None) or os.environ.get("SCRAPIX_API_URL")
        key = getattr(arguments, "api_key", None) or os.environ.get("SCRAPIX_API_KEY")
        arguments.api_url, arguments.api_key = api_url and api_url.strip(), key
        if api_url and module not in _ALWAYS_LOCAL:
            import_module(f"{__name__}.remote").run(function, arguments, arguments.api_url, key)
        else:
            with _process_setup(module):
                getattr(import_module(f"{__name__}.{module}"), function)(arguments)
        sys.stdout.flush()
    except ScrapixError as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
