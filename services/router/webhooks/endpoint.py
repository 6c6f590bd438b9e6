"""Posts to one webhook's URL, through the guard, in bounded time. It is imported only once there is a post to make."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote

import httpx2

from repasse.v1.workspace_pb2 import Webhook

from ...runtime.outside.client import GuardedClient
from ...runtime.outside.failures import CallFailed, failure_of
from ...team.events import SECRET_PREFIX, signing_keys
from ...team.request_templates import Values, check_size, fill_headers, fill_json
from ...team.templates import keys_in, render
from .rules import POST_SECONDS, PostFailed, encoded, secrets_of, signed

_HEADERS = {"content-type": "application/json", "accept-encoding": "identity"}
_MAX_ANSWER_BYTES = 65_536
_ANSWER_SECONDS = 1


@dataclass(frozen=True)
class Endpoint:
    _client: GuardedClient
    _url: str
    _headers: dict[bytes, bytes]
    _keys: list[bytes]
    _secrets: Values

    def filled(self, body: str, values: Values) -> bytes:
        """What an event lacks is an empty text, since one alert that cannot be written would hold up all the rest."""
        values = dict.fromkeys(keys_in(body), "") | {**values, **self._secrets}
        try:
            check_size([body], values)
            return encoded(fill_json(json.loads(body), values))
        except CallFailed as why:
            raise PostFailed(str(why)) from None

    async def post(self, id_: str, body: bytes) -> None:
        """Raises PostFailed."""
        headers = httpx2.Headers(_HEADERS | signed(id_, body, self._keys, int(time.time())))
        headers.update(self._headers)
        try:
            request = self._client.build_request("POST", self._url, content=body, headers=headers)
            async with asyncio.timeout(POST_SECONDS):
                response = await self._client.send(request, stream=True)
        except (httpx2.InvalidURL, ValueError):
            raise PostFailed("the URL, or the address in the endpoint's answer, is not valid") from None
        except (httpx2.HTTPError, OSError) as error:
            raise PostFailed(str(failure_of(error, POST_SECONDS))) from None
        await _discard(response)
        if not response.is_success:
            raise _failure(response)


@asynccontextmanager
async def open_endpoint(
    webhook: Webhook, secrets: Mapping[str, str], allowed_hosts: Collection[str]
) -> AsyncIterator[Endpoint]:
    if unset := [name for name in secrets_of(webhook) if name not in secrets]:
        raise PostFailed(f"the secret {unset[0]} is not set")
    values = {SECRET_PREFIX + name: value for name, value in secrets.items()}
    # Telegram's token has a colon, which means the same in a path or a query whether or not it is escaped.
    url = render(webhook.url, lambda key: quote(values[key], safe=":"))
    try:
        headers = fill_headers(webhook.headers, values)
        keys = signing_keys(render(webhook.secret, values.__getitem__)) if webhook.secret else []
    except CallFailed as why:
        raise PostFailed(str(why)) from None
    except ValueError as fault:
        raise PostFailed(f"the signing secret {fault}") from None
    async with GuardedClient(allowed_hosts) as client:
        yield Endpoint(client, url, headers, keys, values)


async def _discard(response: httpx2.Response) -> None:
    """The status has said all. A short answer is read only so that its connection can take the next post."""
    with suppress(httpx2.HTTPError, OSError):
        async with aclosing(response), asyncio.timeout(_ANSWER_SECONDS):
            async for _ in response.aiter_raw():
                if response.num_bytes_downloaded > _MAX_ANSWER_BYTES:
                    break


def _failure(response: httpx2.Response) -> PostFailed:
    status, asked = response.status_code, response.headers.get("retry-after", "")
    why = f"the endpoint answered {status}" + (", and redirects are not followed" if response.is_redirect else "")
    retry_after = float(asked) if asked.isdecimal() else 0
    return PostFailed(why, retry_after=retry_after, for_good=status == 410, of_body=status in (400, 413, 422))
