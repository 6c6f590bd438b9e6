"""Checks that a model is well named, and that its provider can do what is asked of it."""

import re

from ....runtime.settings import SCRIPTED
from ....team.folding import fold
from ....team.prices import Work, price_of, price_settings
from ....team.profiles import api_of
from ....translation import N_, _
from .checks import Checks, cut, named

_MODEL = re.compile(r"[a-z0-9_-]+/\S(.*\S)?")
_NAMES = {"embedding": "embeddings", "transcription": "transcription"}


def check_model_name(checks: Checks, field: str, model: str, work: Work = "chat") -> None:
    operator, (provider, name) = checks.operator, model.partition("/")[::2]
    if not _MODEL.fullmatch(model):
        rule = N_("write PROVIDER/MODEL with the provider in lower case, such as anthropic/claude-haiku-5-5")
        checks.form(field, model, _MODEL, rule)
    elif operator and provider not in (known := operator.settings.providers_of(operator.workspace)):
        mend = f"use one of {', '.join(known)}, or have the operator set REPASSE_PROVIDERS__{provider.upper()}__API"
        why = f"this workspace has no provider {provider!r}; {mend}"
        checks.fault(
            field,
            why,
            "UNKNOWN_PROVIDER",
            value=provider,
            choices=", ".join(known),
            sentence=_(
                "This workspace has no provider “%(value)s”. It has: %(choices)s.",
                value=cut(provider),
                choices=named(known),
            ),
        )
    elif provider == SCRIPTED:
        checks.refers(field, name, [script.name for script in checks.file.scripts], "script", fold)
    elif operator and operator.has_cap and price_of(model, work, operator.settings) is None:
        why = f"{model} has no price, so a workspace with a monthly cap cannot call it"
        settings = price_settings(model, work)
        checks.warn(
            field,
            f"{why}; choose another, or have the operator set {settings}",
            "UNPRICED_MODEL",
            value=model,
            sentence=_(
                "This model has no price, so a workspace with a monthly cap cannot call it. "
                "Choose another, or ask the operator to set %(settings)s.",
                settings=settings,
            ),
        )


def check_embedding_model(checks: Checks) -> None:
    _check_openai_model(checks, "embedding_model", "embedding", "openai/text-embedding-3-small")
    if checks.file.embedding_model and not checks.file.knowledge:
        checks.warn(
            "embedding_model",
            "has no effect without `knowledge`; add a knowledge base, or remove this",
            sentence=_("This has no effect until there is a knowledge base."),
        )


def check_transcription_model(checks: Checks) -> None:
    _check_openai_model(checks, "transcription_model", "transcription", "openai/gpt-transcribe")


def _check_openai_model(checks: Checks, field: str, work: Work, example: str) -> None:
    if not (model := getattr(checks.file, field)):
        return
    provider = model.partition("/")[0]
    if provider == SCRIPTED or api_of(provider, checks.operator.settings if checks.operator else None) == "anthropic":
        checks.fault(
            field,
            f"{provider} has no {_NAMES[work]}; use a provider with OpenAI's API, as in {example}",
            sentence=_(
                "%(provider)s cannot do this. Use a model such as %(example)s.", provider=provider, example=example
            ),
        )
    else:
        check_model_name(checks, field, model, work)
