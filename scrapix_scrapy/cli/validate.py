"""`scrapix validate`."""

from argparse import Namespace
from contextlib import closing

from scrapix_scrapy.cli.terminal import say, say_json, tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.indexes import backend_of
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.config.needs import require_needs
from scrapix_scrapy.config.views import without_secrets
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.stores.index import open_index


def validate(arguments: Namespace) -> None:
    loaded = load_config(arguments.file)
    config, shown = loaded.config, without_secrets(loaded.config)
    warnings = list(loaded.warnings)
    environment, place = Environment.read(), backend_of(config).name
    try:
        with closing(open_index(config, environment.state_dir)) as index:
            place = index.service
        require_needs(config, environment)
    except ConfigError as error:
        warnings.append(f"a crawl on this machine will refuse to start: {error}")
    for warning in warnings:
        tell(f"warning: {warning}")
    if arguments.json:
        say_json(
            {
                "valid": True,
                "index_uid": config.index,
                "owner": config.owner,
                "warnings": warnings,
                "config": shown,
            }
        )
    elif loaded.was_upgraded or loaded.was_docsearch:
        kind = "DocSearch" if loaded.was_docsearch else "TypeScript Scrapix"
        tell(f"{arguments.file} is a {kind} config. It means (secrets as ***):")
        say_json(shown)
    else:
        say(f"{arguments.file} is valid: {config.owner} is written to {config.index!r} in {place}")
