"""The interface that each outside service has an adapter for."""

import hashlib
import hmac
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import IO, ClassVar, NamedTuple

from repasse.internal.v1.channels_pb2 import Arrival
from repasse.v1.router_pb2 import Conversation, Delivery, Notice
from repasse.v1.turn_pb2 import Reply
from repasse.v1.workspace_pb2 import Connection

from ..outbound.parts import Part, numbered, parts_of
from .http_client import HttpClient
from .loose_json import LooseJson

MAX_WEBHOOK_BYTES = 4 * 1024 * 1024
"""Meta sends up to 3 MB."""
MAX_FILE_BYTES = 100 * 1024 * 1024


class Forged(Exception):
    """The webhook does not prove that it comes from the connection's service."""


class Malformed(Exception):
    """The webhook is not one that the service would send."""


class TooLarge(Exception):
    """The webhook passes a limit of size."""


class RateLimit(NamedTuple):
    """One message each `seconds`, after a `burst` that is paid back later."""

    seconds: float
    burst: int


class Adapter(ABC):
    """One connection, with its secrets filled in. A call to its service raises a kind of `CallError`."""

    max_chars: ClassVar[int] = 4_096
    contact_rate_limit: ClassVar[RateLimit] = RateLimit(6, 40)

    def __init__(self, connection: Connection, region: str, http: HttpClient) -> None:
        self.connection, self._region, self._http = connection, region, http

    def challenge(self, query: Mapping[str, str]) -> str:
        """The answer to a GET by which the service checks the webhook's address."""
        raise Forged

    @abstractmethod
    async def rate_limit(self) -> RateLimit:
        """Of the whole connection."""

    @abstractmethod
    async def authentic_body(self, headers: Mapping[str, str], chunks: AsyncIterator[bytes]) -> bytes: ...

    @abstractmethod
    def arrivals(self, webhook: LooseJson) -> Iterator[Arrival]: ...

    @abstractmethod
    def fetch(self, locator: str) -> AsyncIterator[bytes]: ...

    @abstractmethod
    async def mark(self, arrival: Arrival, conversation: Conversation) -> None:
        """Shows at the service what is being done about a message: that it was read, and that a reply is coming."""

    async def number_behind(self, address: str) -> str:
        """For an address that hides its number, the one that shows it, if the service can tell."""
        return ""

    async def is_with_a_person(self, address: str) -> bool:
        """For a service that has a say in that, and whose news of it may have been lost."""
        return False

    def takes_templates(self, delivery: Delivery) -> bool:
        """Whether Meta's templates reach its conversation. Nothing else does, then, once the window has closed."""
        return False

    def shows_choices(self, text: str, choices: Sequence[str]) -> bool:
        return False

    def parts_of_reply(self, reply: Reply) -> list[Part]:
        # The end of a huge reply has no `channel_text`.
        text = reply.channel_text or ("" if reply.attachments else reply.text)
        if self.shows_choices(text, reply.choices):
            return parts_of(text, reply.attachments, reply.choices, self.max_chars)
        return parts_of(numbered(text, reply.choices), reply.attachments, (), self.max_chars)

    def parts_of_notice(self, notice: Notice) -> list[Part]:
        return []

    @abstractmethod
    async def send(self, address: str, part: Part, content: IO[bytes]) -> str:
        """Gives the service's id of the message, if it made one. `content` holds the part's file."""

    async def stop_typing(self, address: str) -> None:
        """For a service at which a message does not end the mark by itself."""
        return


def require_same(given: str, expected: str) -> None:
    """In constant time. Bytes, because `compare_digest` raises on text that is not ASCII."""
    if not (expected and hmac.compare_digest(given.encode(errors="replace"), expected.encode())):
        raise Forged


def require_signature(given: str, secret: str, signed: bytes) -> None:
    require_same(given, secret and f"sha256={hmac.new(secret.encode(), signed, hashlib.sha256).hexdigest()}")


async def whole(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_WEBHOOK_BYTES:
            raise TooLarge
    return bytes(body)


PIECE_BYTES = 256 * 1024
