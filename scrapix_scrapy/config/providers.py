"""The AI providers, each of which has an endpoint that follows OpenAI's API."""

from dataclasses import dataclass, field
from typing import Literal

ProviderName = Literal["openai", "anthropic", "gemini", "mistral"]


@dataclass(frozen=True)
class Provider:
    name: ProviderName
    key_variable: str
    base: str
    model: str | None
    """The default language model. None for a server whose models we do not know."""
    key: str | None = field(default=None, repr=False)
    base_variable: str | None = None
    """The variable that gave `base`, if one did."""

    @property
    def is_configured(self) -> bool:
        return bool(self.key or self.base_variable)


PROVIDERS = {
    each.name: each
    for each in (
        Provider("openai", "OPENAI_API_KEY", "https://api.openai.com/v1", "gpt-6-luna"),
        Provider(
            "anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1", "claude-haiku-5-5"
        ),
        Provider(
            "gemini",
            "GOOGLE_GEMINI_API_KEY",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "gemini-3.5-flash-lite",
        ),
        Provider("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1", "mistral-small-latest"),
    )
}
