"""The operator's model providers, and which of them a run may use."""

import os
from collections.abc import Callable
from functools import lru_cache, partial

from cachetools import FIFOCache

from repasse.v1.workspace_pb2 import Script

from ...runtime.settings import SCRIPTED, Provider, Settings
from ...team.prices import Work, price_list, price_of, price_settings
from ...team.profiles import Profile, api_of, profile_of
from .chat import ChatDialogue
from .dialogue import Dialogue, Prompt
from .embeddings import Embedder
from .endpoint import Endpoint
from .health import ModelHealth
from .messages import MessagesDialogue
from .meter import ModelUsage, RunUsage
from .responses import ResponsesDialogue
from .scripted import ScriptedDialogue

Model = Callable[[Prompt], Dialogue]

_DIALOGUES: dict[str, Callable[[Endpoint, str, Profile, ModelUsage, Prompt], Dialogue]] = {
    "chat": ChatDialogue,
    "responses": ResponsesDialogue,
    "anthropic": MessagesDialogue,
}
_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}


class ProviderUnusable(Exception):
    """The operator has not set a provider up for this workspace."""


class Providers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.health = ModelHealth()
        self.refused_files = FIFOCache[tuple[str, str], None](10_000)
        """Pairs of a model and a file's id, oldest first."""
        self._endpoints: dict[str, Endpoint] = {}
        for name in _KEY_VARIABLES.keys() | settings.providers.keys():
            provider = settings.providers.get(name, Provider())
            key = provider.api_key.get_secret_value() if provider.api_key else os.getenv(_KEY_VARIABLES.get(name, ""))
            if (api := api_of(name, settings)) and (key := (key or "").strip()) and self._has_url(name):
                self._endpoints[name] = Endpoint(name, api, provider, key)
        self._model = lru_cache(maxsize=4096)(self._find)
        self._price = lru_cache(maxsize=4096)(partial(price_of, settings=settings))
        if self._endpoints:
            price_list()  # Now, and not within a turn's timeout.

    def model_for(self, run_usage: RunUsage, model: str, script: Script) -> Model:
        dialogue, model_usage = self._model(run_usage.workspace, model), self.model_usage(run_usage, model, "chat")
        if dialogue is None:
            return lambda prompt: ScriptedDialogue(prompt.request, script, model_usage)
        return partial(dialogue, model_usage)

    def embedder_for(self, run_usage: RunUsage, model: str) -> Embedder:
        return Embedder(
            self.openai_endpoint(run_usage.workspace, model, "embeddings"),
            self.model_usage(run_usage, model, "embedding"),
        )

    def openai_endpoint(self, workspace: str, model: str, purpose: str) -> Endpoint:
        """For what only OpenAI's APIs have."""
        name = model.partition("/")[0].lower()
        if self._model(workspace, model) is None or api_of(name, self._settings) == "anthropic":
            raise ProviderUnusable(f"the provider {name!r} has no {purpose}")
        return self._endpoints[name]

    def model_usage(self, run_usage: RunUsage, model: str, work: Work) -> ModelUsage:
        if (price := self._price(model, work)) is None and run_usage.has_cap:
            raise ProviderUnusable(
                f"a workspace with a monthly cap cannot use {model}, which has no price; "
                f"the operator gives it one with {price_settings(model, work)}"
            )
        return ModelUsage(run_usage, model, price, work)

    def profile(self, model: str) -> Profile:
        return profile_of(model, self._settings)

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()

    def _has_url(self, name: str) -> bool:
        """With none, the SDK would send another server's key and the contacts' messages to its maker's API."""
        return name in _KEY_VARIABLES or bool(self._settings.providers[name].base_url)

    def _find(self, workspace: str, model: str) -> Callable[[ModelUsage, Prompt], Dialogue] | None:
        """None for a script."""
        name = model.partition("/")[0].lower()
        if name not in (allowed := self._settings.providers_of(workspace)):
            raise ProviderUnusable(f"this workspace has no provider {name!r}; it may use: {', '.join(allowed)}")
        if name == SCRIPTED:
            return None
        setting = f"REPASSE_PROVIDERS__{name.upper()}__"
        if not (api := api_of(name, self._settings)):
            raise ProviderUnusable(f"the provider {name!r} has no API; set {setting}API on the executor")
        if not self._has_url(name):
            raise ProviderUnusable(f"the provider {name!r} has no URL; set {setting}BASE_URL on the executor")
        if name not in self._endpoints:
            variable = _KEY_VARIABLES.get(name, f"{setting}API_KEY (to any text, if its server takes no key)")
            raise ProviderUnusable(f"the provider {name!r} has no key; on the executor, set {variable}")
        return partial(
            _DIALOGUES[api], self._endpoints[name], model.partition("/")[2], profile_of(model, self._settings)
        )
