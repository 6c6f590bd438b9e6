"""Each connection's webhook address and health, which the channels service gives over HTTP."""

from typing import Literal

import httpx2
from pydantic import BaseModel, TypeAdapter

from ..runtime.errors import Unavailable

Verdict = Literal["trouble", "forged", "fault", "working", "unused"]


class HealthEvent(BaseModel):
    time: float
    detail: str = ""


class ConnectionStatus(BaseModel):
    trouble: str
    """Why its secrets cannot be read, if they cannot."""
    waiting: int
    last: dict[str, HealthEvent]
    """By kind: `verified`, `received`, `sent`, `forged` or `fault`."""

    @property
    def verdict(self) -> Verdict:
        if self.trouble:
            return "trouble"
        if self._time("forged") > max(self._time("received"), self._time("verified")):
            return "forged"
        if self._time("fault") > self._time("sent"):
            return "fault"
        return "working" if self._time("received") else "unused"

    def _time(self, kind: str) -> float:
        return self.last[kind].time if kind in self.last else 0


def webhook_address(channels_url: str, workspace: str, connection: str) -> str:
    return f"{channels_url.rstrip('/')}/channels/{workspace}/{connection}"


async def health_of(channels_url: str, workspace: str, key: str, seconds: float) -> dict[str, ConnectionStatus]:
    """By the connection's name. Raises Unavailable."""
    url = f"{channels_url.rstrip('/')}/channels/{workspace}"
    try:
        async with httpx2.AsyncClient(timeout=seconds) as http:
            response = await http.get(url, headers={"authorization": f"Bearer {key}"})
        if response.status_code != 200:
            raise Unavailable(f"{url} answered {response.status_code}: {response.text[:200]}")
        return TypeAdapter(dict[str, ConnectionStatus]).validate_json(response.content)
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise Unavailable(f"no channels service answers at {url} ({type(error).__name__})") from None
