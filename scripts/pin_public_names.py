"""List the public names of a release, for tests/release to check later code against.

    PYTHONPATH=CHECKOUT python -P scripts/pin_public_names.py

CHECKOUT is a checkout of the release. Its code runs on this environment's libraries.
"""

import inspect
import json
import os
import pkgutil
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from scrapy.utils.misc import load_object

import scrapix_scrapy
from scrapix_scrapy import dedup, pipelines, settings
from scrapix_scrapy.api.settings import Settings
from scrapix_scrapy.errors import ConfigError

PROJECT = Path(__file__).parents[1]
CALLED = [
    *(f"scrapix_scrapy.{name}" for name in scrapix_scrapy.__all__ if name != "__version__"),
    *(f"scrapix_scrapy.dedup.{name}" for name in dedup.__all__),
    "scrapix_scrapy.client.ApiError",
    "scrapix_scrapy.client.Client",
    "scrapix_scrapy.content.markdown.to_markdown",
    "scrapix_scrapy.exports.export",
    "scrapix_scrapy.monitoring.analytics.statistics",
]
COMPONENT = re.compile(r"(?!Worker)\w+(Middleware|Spider)|Command|Webhooks|Metrics|Analytics")
WRONG_VALUE = "\x01wrong"


def is_ours(thing):
    return thing.__module__.startswith("scrapix_scrapy")


def members(path):
    """The path itself and its public attributes, each with its parameters if it is called."""
    thing = load_object(path)
    if not inspect.isclass(thing):
        yield path, thing
        return
    is_made_by_users = "__init__" in vars(thing) and not hasattr(thing, "__dataclass_fields__")
    yield path, thing if is_made_by_users else None
    for kind in filter(is_ours, thing.__mro__):
        for name in {*vars(kind), *vars(kind).get("__dataclass_fields__", ())}:
            if not name.startswith("_"):
                member = getattr(thing, name, None)
                yield f"{path}:{name}", member if inspect.isroutine(member) else None


def components():
    """The classes that a project names in its settings."""
    yield from (f"scrapix_scrapy.pipelines.{name}" for name in pipelines.__all__)
    yield "scrapix_scrapy.scheduler.FrontierScheduler"
    yield "scrapix_scrapy.logformatter.BriefLogFormatter"
    for package in ("commands", "extensions", "middlewares", "spiders"):
        folder = import_module(f"scrapix_scrapy.{package}")
        for module in pkgutil.iter_modules(folder.__path__, f"{folder.__name__}."):
            for name, kind in inspect.getmembers(import_module(module.name), inspect.isclass):
                if kind.__module__ == module.name and COMPONENT.fullmatch(name):
                    yield f"{module.name}.{name}"


def is_checked(variable):
    try:
        Settings.read({variable: WRONG_VALUE})
    except ConfigError:
        return True
    return False


def names_in_source():
    """Settings, variables and stats, those too that only a service or a fault brings out."""
    files = Path(scrapix_scrapy.__file__).parent.rglob("*.py")
    source = "".join(file.read_text() for file in files)
    found = re.findall(r'"(SCRAP(?:IX|YD)_[A-Z_]+|scrapix/[a-z_/]*[a-z])"', source)
    # SCRAPIX_PROXY only hands an object from the spider to a middleware.
    return sorted({*found, *map(str.upper, Settings.model_fields)} - {"SCRAPIX_PROXY"})


def main():
    # Last on the path, so that it gives the tests' helpers and not the package.
    sys.path.append(str(PROJECT))
    from tests.release import names
    from tests.support.ai import KEY, OpenAi
    from tests.support.api import ApiServer
    from tests.support.site import Site

    variables = sorted(map(str.upper, Settings.model_fields))
    with (
        tempfile.TemporaryDirectory() as folder,
        ApiServer(folder) as server,
        Site() as site,
        OpenAi() as openai,
    ):
        kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")}
        os.environ.clear()
        os.environ.update(kept, SCRAPIX_STATE_DIR=folder)
        os.environ.update(OPENAI_API_BASE=openai / "v1", OPENAI_API_KEY=KEY)
        openapi = server.get("/openapi.json")
        listed = {
            "all": scrapix_scrapy.__all__,
            "python": {
                name: called and names.parameters(called)
                for path in CALLED
                for name, called in members(path)
            },
            "components": sorted(components()),
            "project_settings": {name: it for name, it in vars(settings).items() if name.isupper()},
            "checked_variables": list(filter(is_checked, variables)),
            "names_in_source": names_in_source(),
            "command_line": names.command_line(),
            "config_keys": names.config_keys(openapi),
            "routes": names.routes(openapi),
            "metrics": names.metrics(server),
            "settings_and_stats": names.settings_and_stats(
                names.run_spiders(*names.usual_runs(site))
            ),
        }
    target = PROJECT / "tests/release/pinned" / scrapix_scrapy.__version__ / "names.json"
    target.parent.mkdir(exist_ok=True)
    target.write_text(json.dumps(listed, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
