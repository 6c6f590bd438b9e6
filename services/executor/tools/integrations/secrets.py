"""A workspace's secrets: read for a call, and hidden in whatever comes back."""

import html
import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from repasse.internal.v1.config_pb2 import ReadSecretsRequest

from ....runtime.cache import Cache
from ....runtime.errors import FailedPrecondition
from ....runtime.outside.failures import CallFailed
from ....runtime.rpc.peers import Peers
from ....team.templates import keys_in
from ...text import clean

_PREFIX = "secret."
_HIDDEN = "[secret]"


class Secrets:
    def __init__(self, by_name: Mapping[str, str]) -> None:
        self.values = {_PREFIX + name: value for name, value in by_name.items()}
        """By template key."""
        spellings = {spelling for value in by_name.values() for spelling in _spellings(value.strip() or value)}
        self._spellings = sorted(spellings, key=len, reverse=True)
        self.longest = len(self._spellings[0]) if spellings else 0

    def hide(self, text: str) -> str:
        """Servers echo what they were sent, above all in their errors."""
        text = clean(text)
        for spelling in self._spellings:
            text = text.replace(spelling, _HIDDEN)
        return text

    def hide_in(self, value: object) -> Any:
        if isinstance(value, dict):
            return {key: self.hide_in(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.hide_in(item) for item in value]
        return self.hide(value) if isinstance(value, str) else value


class SecretReader:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._cache = Cache(self._read, size=4096, seconds=1)

    async def named_in(self, workspace: str, templates: Iterable[str]) -> Secrets:
        keys = {key for template in templates for key in keys_in(template) if key.startswith(_PREFIX)}
        names = tuple(sorted(key.removeprefix(_PREFIX) for key in keys))
        return await self._cache.get((workspace, names)) if names else Secrets({})

    async def _read(self, key: tuple[str, tuple[str, ...]]) -> Secrets:
        workspace, names = key
        try:
            found = await self._peers.config_internal.ReadSecrets(ReadSecretsRequest(workspace=workspace, names=names))
        except FailedPrecondition as error:
            raise CallFailed(error.message) from None
        if missing := [name for name in names if name not in found.secrets]:
            raise CallFailed(f"the secret {missing[0]} is not set")
        return Secrets(found.secrets)


def _spellings(value: str) -> set[str]:
    in_json = [json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)]
    in_urls = [quote(value), quote(value, safe=""), quote_plus(value)]
    return {value, html.escape(value), *in_urls, *in_json, *(text.replace("/", "\\/") for text in in_json)}
