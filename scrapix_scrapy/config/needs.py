"""The extras, programs and keys that features need, checked before any request."""

import shutil
import subprocess
from importlib.util import find_spec
from typing import Any

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Embeddings, Ocr, is_on
from scrapix_scrapy.config.providers import Provider
from scrapix_scrapy.errors import ConfigError

_MODULES = {
    "ai": ("openai", "jsonschema"),
    "documents": ("anydoc", "pdf_inspector", "pypdfium2", "PIL"),
    "embeddings": ("onnxruntime", "tokenizers", "huggingface_hub"),
}


def require_needs(config: CrawlConfig, environment: Environment) -> None:
    features = config.features
    for name in ("pdf", "documents"):
        if is_on(getattr(features, name)):
            require_extra("documents", f"features.{name}")
    if features.ocr and features.ocr.mode != "off" and not is_on(features.pdf):
        raise ConfigError("features.ocr reads the pages of PDF files: turn features.pdf on too")
    require_ocr(features.ocr, environment)
    require_ai(config, environment)


def has_extra(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: str, user: str) -> None:
    if not has_extra(extra):
        raise ConfigError(
            f'{user} needs the `{extra}` extra: run `pip install ".[{extra}]"` in the checkout'
        )


def ocr_backend(options: Ocr | None, environment: Environment) -> str | None:
    """`tesseract`, `vision`, or None where OCR is off."""
    if options is None or "off" in (options.mode, environment.ocr_backend):
        return None
    if environment.ocr_backend != "auto":
        return environment.ocr_backend
    return "vision" if environment.has_ai and not shutil.which("tesseract") else "tesseract"


def require_ocr(options: Ocr | None, environment: Environment) -> None:
    backend = ocr_backend(options, environment)
    if backend == "vision":
        require_endpoint("features.ocr with a vision model", environment)
    elif backend and options:
        if not shutil.which("tesseract"):
            raise ConfigError(
                "features.ocr needs Tesseract on PATH (on Debian: `apt install tesseract-ocr`), "
                "or OCR_BACKEND=vision and OPENAI_API_KEY"
            )
        listed = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True)
        for language in set(options.languages) - set(listed.stdout.splitlines()[1:]):
            raise ConfigError(
                f"features.ocr.languages: Tesseract has no {language!r} (on Debian: "
                f"`apt install tesseract-ocr-{language.replace('_', '-')}`)"
            )


def require_ai(config: CrawlConfig, environment: Environment) -> None:
    features = config.features
    for name in ("ai_summary", "ai_extraction"):
        if is_on(getattr(features, name)):
            require_endpoint(f"features.{name}", environment)
    if (extraction := features.ai_extraction) and extraction.enabled and extraction.schema_:
        _require_valid(extraction.schema_)
    if features.embeddings and features.embeddings.enabled:
        require_embeddings(features.embeddings, environment)


def require_embeddings(options: Embeddings, environment: Environment) -> None:
    if options.is_local:
        require_extra("embeddings", "features.embeddings with a local model")
        return
    if options.provider_name != "openai" and not options.model:
        raise ConfigError(f"features.embeddings.model: name one of {options.provider}'s models")
    provider = environment.provider(options.provider_name)
    _require_provider('features.embeddings, unless its provider is "local",', provider)


def require_endpoint(user: str, environment: Environment) -> None:
    """For the language model."""
    if environment.ai_provider:
        _require_provider(f"{user}, with AI_PROVIDER={environment.ai_provider},", environment.ai)
    else:
        _require_provider(user, environment.ai, ", or another AI_PROVIDER and its key")


def _require_provider(user: str, provider: Provider, alternative: str = "") -> None:
    require_extra("ai", user)
    if not provider.is_configured:
        if provider.name == "openai":
            alternative = f", or OPENAI_API_BASE for a server that takes no key{alternative}"
        raise ConfigError(f"{user} needs {provider.key_variable}{alternative}")
    if not (provider.key or "").isascii():
        raise ConfigError(f"{provider.key_variable} holds a character that is not ASCII")


def _require_valid(schema: dict[str, Any]) -> None:
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    try:
        validator_for(schema).check_schema(schema)
    except SchemaError as error:
        place = error.json_path.removeprefix("$")
        raise ConfigError(f"features.ai_extraction.schema{place}: {error.message}") from None
