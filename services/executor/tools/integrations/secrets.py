"""A workspace's secrets: read for a call, and hidden in whatever comes back."""

import html
import json
import re
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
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
# Anything shorter would be found in ordinary text.
_SHORTEST_PART = 8


class Secrets:
    def __init__(self, by_name: Mapping[str, str]) -> None:
        self.values = {_PREFIX + name: value for name, value in by_name.items()}
        """By template key."""
        forms = {form for value in by_name.values() for form in _forms(value.strip() or value)}
        spellings = {spelling for form in forms for spelling in _spellings(form)}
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


def _forms(value: str) -> set[str]:
    """The secret, what a credential holds, and each of them in Base64."""
    parts = {credential := re.sub("(?i)^(basic|bearer) +", "", value)}
    with suppress(ValueError):
        user, password = (pair := b64decode(credential, validate=True).decode()).split(":", 1)
        # Some APIs take their key as the user, with no password or an `x`.
        parts |= {pair, password if len(password) > 1 else user}
    parts |= {encoded for part in (value, *parts) if len(part) >= _SHORTEST_PART for encoded in _in_base64(part)}
    return {value, *(part for part in parts if len(part) >= _SHORTEST_PART)}


def _in_base64(text: str) -> Iterator[str]:
    """Alone, and at each of the three offsets in a longer text, less the characters that it shares with that."""
    raw = text.encode()
    for encode in (b64encode, urlsafe_b64encode):
        yield encode(raw).decode()
        for offset, start in enumerate((0, 2, 3)):
            yield encode(bytes(offset) + raw).decode()[start : (offset + len(raw)) * 4 // 3]


def _spellings(value: str) -> set[str]:
    in_json = [json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)]
    in_urls = [quote(value), quote(value, safe=""), quote_plus(value)]
    return {value, html.escape(value), *in_urls, *in_json, *(text.replace("/", "\\/") for text in in_json)}
