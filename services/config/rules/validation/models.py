"""Checks that a model is well named, and that its provider can do what is asked of it."""

import re

from ....runtime.settings import SCRIPTED
from ....team.folding import fold
from ....team.profiles import api_of
from .checks import Checks

_MODEL = re.compile(r"[a-z0-9_-]+/\S(.*\S)?")


def check_model_name(checks: Checks, field: str, model: str) -> None:
    operator, (provider, _, name) = checks.operator, model.partition("/")
    if not _MODEL.fullmatch(model):
        rule = "write PROVIDER/MODEL with the provider in lower case, such as anthropic/claude-haiku-5-5"
        checks.form(field, model, _MODEL, rule)
    elif operator and provider not in (known := operator.settings.providers_of(operator.workspace)):
        mend = f"use one of {', '.join(known)}, or have the operator set REPASSE_PROVIDERS__{provider.upper()}__API"
        why = f"this workspace has no provider {provider!r}; {mend}"
        checks.fault(field, why, "UNKNOWN_PROVIDER", value=provider, choices=", ".join(known))
    elif provider == SCRIPTED:
        checks.refers(field, name, [script.name for script in checks.file.scripts], "script", fold)


def check_embedding_model(checks: Checks) -> None:
    model, settings = checks.file.embedding_model, checks.operator.settings if checks.operator else None
    if not model:
        return
    provider = model.partition("/")[0]
    if provider == SCRIPTED or api_of(provider, settings) == "anthropic":
        why = f"{provider} has no embeddings; use a provider with OpenAI's API, as in openai/text-embedding-3-small"
        checks.fault("embedding_model", why)
    else:
        check_model_name(checks, "embedding_model", model)
    if not checks.file.knowledge:
        checks.warn("embedding_model", "has no effect without `knowledge`; add a knowledge base, or remove this")
