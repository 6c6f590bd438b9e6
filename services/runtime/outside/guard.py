"""Keeps a workspace's URLs away from the operator's own network.

The check is made where a socket is opened, on the very addresses that it is opened to. So it holds for every spelling
of a host, for every redirect, and for a name whose DNS answer changes between two look-ups.
"""

import asyncio
import socket
import ssl
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpcore2
import httpx2

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Older Pythons call these global, as every Python does the address at which Azure serves its own machines.
_NOT_PUBLIC = [ip_network(block) for block in ("192.0.0.0/24", "168.63.129.16/32", "2002::/16")]
_SECONDS_FOR_AN_ADDRESS = 2
_IDLE_CONNECTIONS = 10


class Forbidden(httpx2.ConnectError):
    """The host has an address that is not public."""


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(int(address) & 0xFFFF_FFFF))
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _NOT_PUBLIC)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class GuardedTransport(httpx2.AsyncHTTPTransport):
    """A client that is given a transport uses no proxy, so nothing resolves a name but the guard."""

    def __init__(self, allowed_hosts: Collection[str]) -> None:
        # The base class only builds this pool, and has no parameter for its backend.
        self._pool = httpcore2.AsyncConnectionPool(
            ssl_context=ssl_context(),
            max_connections=None,
            max_keepalive_connections=_IDLE_CONNECTIONS,
            keepalive_expiry=4,
            network_backend=_GuardedBackend(allowed_hosts),
        )


class _GuardedBackend(httpcore2.AsyncNetworkBackend):
    def __init__(self, allowed_hosts: Collection[str]) -> None:
        self._allowed_hosts = allowed_hosts
        self._backend = httpcore2.AnyIOBackend()

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore2.SOCKET_OPTION] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        if not 0 < port < 2**16:
            raise httpcore2.ConnectError("there is no such port")
        try:
            addresses = await resolve(host)
        except (OSError, UnicodeError) as error:
            raise httpcore2.ConnectError("the host's name does not resolve") from error
        allowed = host in self._allowed_hosts or f"{host}:{port}" in self._allowed_hosts
        if not allowed and not all(is_public(ip_address(address)) for address in addresses):
            raise Forbidden(f"{host} is not a public address, and REPASSE_ALLOWED_TOOL_HOSTS does not list it")
        for address in addresses[:-1]:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return await self._backend.connect_tcp(address, port, _SECONDS_FOR_AN_ADDRESS)
        return await self._backend.connect_tcp(addresses[-1], port, timeout)


@cache
def ssl_context() -> ssl.SSLContext:
    """One for the process, since each would read and keep all the authorities' certificates."""
    return httpx2.create_ssl_context()
