"""The providers, by the names that users give them."""

from typing import Literal

from .._options import unknown_name
from . import anthropic, bedrock, gemini, mcp, ollama, openai, openai_responses, text
from .base import Provider

ProviderName = Literal["openai", "openai-responses", "anthropic", "gemini", "bedrock", "ollama", "mcp", "text"]

# A call belongs to the first of these that recognises its shape.
PROVIDERS: dict[str, Provider] = {
    provider.name: provider
    for provider in (
        anthropic.Anthropic(),
        openai_responses.OpenAIResponses(),
        ollama.Ollama(),
        openai.OpenAI(),
        gemini.Gemini(),
        bedrock.Bedrock(),
        mcp.Mcp(),
        text.Text(),
    )
}


def provider_named(name: str) -> Provider:
    if not isinstance(name, str) or name not in PROVIDERS:
        raise ValueError(unknown_name("provider", name, PROVIDERS))
    return PROVIDERS[name]
