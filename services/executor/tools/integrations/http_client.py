"""Sends an HTTP tool's request, and reads no more of the answer than is wanted."""

import codecs
from collections.abc import Collection
from typing import NamedTuple

import httpx2

from ....runtime.outside.client import GuardedClient
from ....runtime.outside.failures import CallFailed, failure_of

_NOT_TEXT = ("image/", "audio/", "video/", "application/pdf", "application/zip")


class HttpAnswer(NamedTuple):
    status: int
    text: str
    whole: bool = True


class HttpClient:
    def __init__(self, allowed_hosts: Collection[str]) -> None:
        self._allowed_hosts = allowed_hosts
        self._clients: dict[str, GuardedClient] = {}

    async def send(self, workspace: str, request: httpx2.Request, *, seconds: float, chars: int) -> HttpAnswer:
        """Stops reading once it has more than `chars`. Raises CallFailed."""
        client = self._clients.get(workspace) or self._clients.setdefault(workspace, GuardedClient(self._allowed_hosts))
        try:
            async with client.open(request, seconds, _redirected) as response:
                return await _read(response, chars)
        except Exception as error:
            # A server chooses the redirects and the charset, and httpx2 lets errors of many kinds through from them.
            raise failure_of(error, seconds) from None

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


def _redirected(sent: httpx2.Request, wanted: httpx2.Request) -> httpx2.Request:
    """The headers and the body, which may hold secrets, go only to the server that the workspace named."""
    old, new = sent.url, wanted.url
    upgraded = (old.scheme, new.scheme, old.port, new.port) == ("http", "https", None, None)
    if old.host == new.host and (upgraded or (old.scheme, old.port) == (new.scheme, new.port)):
        return wanted
    if wanted.method != "GET":
        raise CallFailed(f"the server redirected the {sent.method} to another server, where it is not sent")
    return httpx2.Request("GET", new)


async def _read(response: httpx2.Response, chars: int) -> HttpAnswer:
    kind = response.headers.get("content-type", "").lower()
    if kind.startswith(_NOT_TEXT):
        return HttpAnswer(response.status_code, f"[The answer is not text, but {kind:.100}.]")
    content, counter = bytearray(), codecs.getincrementaldecoder("utf-8")("replace")
    async for part in response.aiter_bytes():
        content += part
        if (chars := chars - len(counter.decode(part))) < 0:
            # Half a character would make the whole pass for another encoding.
            del content[len(content) - len(counter.getstate()[0]) :]
            break
    return HttpAnswer(response.status_code, _text_in(bytes(content), response.charset_encoding), whole=chars >= 0)


def _text_in(content: bytes, charset: str | None) -> str:
    """XML and HTML name their encoding within. An older system that names none writes Windows-1252."""
    # Only a team with HTTP tools pays for the import.
    from bs4.dammit import EncodingDetector, UnicodeDammit

    declared = EncodingDetector.find_declared_encoding(content, is_html=True)
    likely = list(filter(None, ("utf-8", declared, "cp1252")))
    return UnicodeDammit(content, [charset] if charset else [], user_encodings=likely).unicode_markup or ""
