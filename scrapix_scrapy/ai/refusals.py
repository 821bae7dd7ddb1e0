"""What an endpoint's error reply means. Each provider has its own statuses and words."""

import re
from typing import Any

from scrapix_scrapy.ai import InputRefusedError, OutageError
from scrapix_scrapy.config.providers import Provider
from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError

# Gemini answers 400 to a wrong key, Mistral to an unknown model, and Anthropic to no credit.
_WRONG_KEY = re.compile(r"API_KEY_INVALID|pass a valid API key")
_NO_MODEL = re.compile(r"model_not_found|invalid_model|model_decommissioned")
# Gemini says "exceeded your current quota" of a limit for the minute too, which soon passes.
_NO_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance is too low|API usage limits|PerDay"
)
# llama.cpp answers 500.
_TOO_LONG = re.compile(r"too large to process")


def translate(status: int, body: Any, provider: Provider, model_advice: str) -> ScrapixError:
    """A CallFailedError if another call may succeed."""
    name, whole = endpoint_name(provider), str(body)
    if status == 401 or _WRONG_KEY.search(whole):
        fault = "refused the key" if provider.key else "needs a key"
        return NotAuthorisedError(f"{name} {fault}: check {provider.key_variable}")
    message = message_of(body)
    message = message.replace(provider.key, "***") if provider.key else message
    detail = f"HTTP {status}: {' '.join(message.split())[:200]}".removesuffix(": ")
    if status == 402 or _NO_QUOTA.search(whole):
        return ScrapixError(
            f"the quota or credit of {provider.key_variable} is spent: {name} answered {detail}"
        )
    if status in (404, 410) or _NO_MODEL.search(whole):
        address = f", or check {provider.base_variable}" if provider.base_variable else ""
        return ConfigError(f"{name} answered {detail} ({model_advice}{address})")
    is_outage = status == 429 or (status >= 500 and not _TOO_LONG.search(whole))
    return OutageError(detail) if is_outage else InputRefusedError(detail)


def endpoint_name(provider: Provider) -> str:
    return f"the AI endpoint at {provider.base.rstrip('/')}"


def message_of(body: Any) -> str:
    """Gemini puts its error in a list, and Ollama's may be a bare string."""
    body = body[0] if isinstance(body, list) and body else body
    if isinstance(body, dict):
        inner = body.get("error")
        return message_of(inner) if inner else str(body.get("message") or body.get("detail") or "")
    return body if isinstance(body, str) and not body.lstrip().startswith("<") else ""
