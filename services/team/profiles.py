"""What each family of models accepts, as one table that an operator can override."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from ..runtime.settings import Settings

_BUILT_IN_APIS = {"anthropic": "anthropic", "openai": "responses"}


@dataclass(frozen=True)
class Profile:
    sampling: bool = True
    """Whether `temperature` and `top_p` are sent."""
    forced_tools: bool = False
    """Whether a routing-only request may oblige the model to call a tool."""
    structured_output: bool = False
    """Whether an `output_schema` goes to the provider, besides the prompt."""
    max_tokens: int | None = None
    """The limit for an agent that sets none. None leaves it to the provider."""
    max_tokens_field: str = "max_tokens"
    """What the limit is called in Chat Completions. Ollama and DeepSeek ignore OpenAI's newer name."""
    structured_output_with_tools: bool = True
    """Whether a request that offers tools may also have structured output."""
    cache_breakpoints: bool = False
    """Whether Chat Completions and Responses are told which parts of a prompt to cache. The Messages API always is."""
    cache_control: bool = False
    """Whether that is in Anthropic's form, which Responses has no place for, and not in OpenAI's."""
    cache_seconds: int = 300
    """How long the provider keeps a cached prompt that nobody reads."""
    reasoning_content: bool = False
    """Whether Chat Completions needs that field on each of the assistant's messages."""
    tools_without_reasoning: bool = False
    """Whether Chat Completions takes tools only with `reasoning_effort: none`."""
    thought_signatures: bool = False
    """Whether Chat Completions refuses an earlier tool call that has no signature."""
    pdf_as_image: bool = False
    """Whether Chat Completions takes a PDF as an `image_url`, and not as a `file`."""
    images: bool = True
    """Whether contacts' images are sent."""
    documents: bool = True
    """Whether contacts' PDFs are sent."""
    extra_body: dict[str, Any] = field(default_factory=dict)
    """The operator's own fields for each request. None removes one."""


# Patterns over the model's own name. Every row that matches applies, in order.
_TABLE: tuple[tuple[str, dict[str, Any]], ...] = (
    ("gpt-* o[1-9] o[1-9]-*", {"sampling": False, "forced_tools": True, "structured_output": True}),
    ("gpt-[3-9]* o[1-9] o[1-9]-*", {"max_tokens_field": "max_completion_tokens"}),
    ("gpt-3* gpt-4* gpt-oss*", {"sampling": True}),
    ("gpt-3* gpt-4 gpt-4-*", {"structured_output": False}),
    (
        "gpt-5.[6-9]* gpt-5.[1-9][0-9]* gpt-[6-9]*",
        {"cache_breakpoints": True, "cache_seconds": 1_800, "tools_without_reasoning": True},
    ),
    # These always reason, and refuse `none`.
    ("gpt-*-astra* gpt-6.[1-9]*-sol*", {"tools_without_reasoning": False}),
    # Groq refuses the two together, and on other servers the format keeps the model from calling any tool.
    ("gpt-oss*", {"structured_output_with_tools": False}),
    ("gpt-3* gpt-4 gpt-oss* deepseek-chat deepseek-reasoner*", {"images": False, "documents": False}),
    ("deepseek-v[4-9]* deepseek-reasoner*", {"reasoning_content": True}),
    ("gemini*", {"thought_signatures": True, "pdf_as_image": True}),
    ("gemini-[12].*", {"thought_signatures": False}),
    ("*claude*", {"sampling": False, "structured_output": True, "max_tokens": 16_000, "cache_control": True}),
    ("*claude-haiku-4?5* *claude-haiku-5?5*", {"forced_tools": True}),
)
# Patterns over `HOST/NAME`, with the host of the provider's URL. They apply after the model's rows.
_HOSTS: tuple[tuple[str, dict[str, Any]], ...] = (
    # There a deployment has whatever name its owner chose.
    (
        "*.openai.com/* *.openai.azure.com/* *.cognitiveservices.azure.com/*",
        {"max_tokens_field": "max_completion_tokens"},
    ),
    # It speaks to Google by itself.
    ("openrouter.ai/* *.openrouter.ai/*", {"thought_signatures": False, "pdf_as_image": False}),
    ("openrouter.ai/*claude* *.openrouter.ai/*claude*", {"cache_breakpoints": True}),
)


def api_of(provider: str, settings: Settings | None) -> str | None:
    """The API that a provider speaks, if the operator named one or the provider is built in."""
    configured = settings.providers.get(provider) if settings else None
    return (configured.api if configured else None) or _BUILT_IN_APIS.get(provider)


def profile_of(model: str, settings: Settings | None) -> Profile:
    """The profile of `PROVIDER/MODEL`. With no settings, only the built-in providers and rows are known."""
    model = model.lower()
    # A gateway puts the maker's name before the model's, as in `gateway/openai/gpt-6-luna`.
    name = model.rpartition("/")[2].removeprefix("ft:")
    provider = settings.providers.get(model.partition("/")[0]) if settings else None
    host = urlsplit(provider.base_url).hostname if provider and provider.base_url else None
    profile = Profile()
    for subject, table in ((name, _TABLE), (f"{host}/{name}", _HOSTS)):
        for patterns, changes in table:
            if any(fnmatchcase(subject, pattern) for pattern in patterns.split()):
                profile = replace(profile, **changes)
    for _, override in sorted(settings.profiles.items()) if settings else ():
        if any(fnmatchcase(model, pattern) for pattern in override.models):
            changes = override.model_dump(include=set(vars(profile)) - {"extra_body"}, exclude_none=True)
            profile = replace(profile, **changes, extra_body=profile.extra_body | override.extra_body)
    if api_of(model.partition("/")[0], settings) == "anthropic":
        # This API has no sampling, and requires a limit.
        profile = replace(profile, sampling=False, max_tokens=profile.max_tokens or 4_096)
    return profile
