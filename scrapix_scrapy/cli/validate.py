"""`scrapix validate`."""

from argparse import Namespace

from scrapix_scrapy.cli.terminal import say, say_json, tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.config.needs import require_needs
from scrapix_scrapy.config.views import without_secrets
from scrapix_scrapy.errors import ConfigError


def validate(arguments: Namespace) -> None:
    loaded = load_config(arguments.file)
    config, shown = loaded.config, without_secrets(loaded.config)
    warnings = list(loaded.warnings)
    try:
        require_needs(config, Environment.read())
    except ConfigError as lack:
        warnings.append(f"a crawl on this machine will refuse to start: {lack}")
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
    elif loaded.was_upgraded:
        tell(f"{arguments.file} is a TypeScript Scrapix config. It means (secrets as ***):")
        say_json(shown)
    else:
        place = (
            f"Meilisearch at {config.meilisearch.url}"
            if config.meilisearch
            else "the embedded index"
        )
        say(f"{arguments.file} is valid: {config.owner} goes to {config.index!r} in {place}")
