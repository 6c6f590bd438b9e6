"""Reads a PostgreSQL URL as libpq would. The driver sends whatever it does not know to the server, as a setting."""

import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

import asyncpg

from ..errors import StartupError
from ..settings import Settings

_CONNECT_SECONDS = 30
# Parameters that the driver lacks, with the values that ask for nothing more than it does anyway.
_NOT_IN_DRIVER: dict[str, tuple[str, ...]] = {
    "client_encoding": ("utf8", "utf-8", "auto"),
    "gssdelegation": ("0",),
    "gssencmode": ("disable", "prefer"),
    "hostaddr": (),
    "keepalives": ("0",),
    "keepalives_count": (),
    "keepalives_idle": (),
    "keepalives_interval": (),
    "load_balance_hosts": ("disable",),
    "replication": (),
    "require_auth": (),
    "requirepeer": (),
    "sslcertmode": ("allow",),
    "sslcompression": ("0",),
    "sslcrldir": (),
    "sslsni": ("1",),
}
# Labels that ask for nothing: Repasse always has a name, and `supa` says which of Supabase's pages gave the URL.
_LABELS = ("fallback_application_name", "supa")


@dataclass(frozen=True)
class DatabaseUrl:
    dsn: str = field(repr=False)
    application_name: str
    connect_seconds: int | None
    pooled: bool | None
    """Whether a pooler stands before the server. None if the URL does not say."""

    @classmethod
    def of(cls, settings: Settings) -> "DatabaseUrl":
        url = settings.database_url.get_secret_value() if settings.database_url else ""
        if not url.startswith(("postgresql://", "postgres://")):
            raise StartupError("REPASSE_DATABASE_URL must start with postgresql://; leave it unset to use SQLite")
        server, _, query = url.partition("?")
        parameters = {name: value for name, value in parse_qsl(query) if name not in _LABELS}
        for name, harmless in _NOT_IN_DRIVER.items():
            if name in parameters and (value := parameters.pop(name)).lower() not in harmless:
                raise _refusal(f"{name}={value} is not supported; remove it")
        _authenticate_server(parameters)
        seconds = parameters.pop("connect_timeout", str(_CONNECT_SECONDS))
        if not seconds.isdecimal():
            raise _refusal("connect_timeout must be a whole number of seconds")
        pooled = {"true": True, "false": False}.get(_take_choice(parameters, "pgbouncer", "true", "false"))
        name = parameters.pop("application_name", "repasse")
        return cls(f"{server}?{urlencode(parameters)}", name, int(seconds) or None, pooled)

    async def connect(self, server_settings: dict[str, str] | None = None, **options: Any) -> Any:
        """Unless `options` say otherwise, it keeps no prepared statement, and so works through any pooler."""
        return await asyncpg.connect(
            self.dsn,
            timeout=self.connect_seconds,
            server_settings={"application_name": self.application_name, **(server_settings or {})},
            **{"statement_cache_size": 0, **options},
        )


def _authenticate_server(parameters: dict[str, str]) -> None:
    """Channel binding proves that nobody stands in the middle. The driver lacks it, so the certificate proves that."""
    bound = _take_choice(parameters, "channel_binding", "disable", "prefer", "require") == "require"
    if not bound and parameters.get("sslrootcert") != "system":
        return
    if parameters.get("sslmode") == "disable":
        raise _refusal(f"{'channel_binding=require' if bound else 'sslrootcert=system'} needs TLS; remove sslmode")
    parameters["sslmode"] = "verify-full"
    if parameters.get("sslrootcert", "system") == "system":
        if not (authorities := ssl.get_default_verify_paths().cafile):
            raise _refusal("this system has no file of trusted authorities; name one in sslrootcert")
        parameters["sslrootcert"] = authorities


def _take_choice(parameters: dict[str, str], name: str, *choices: str) -> str:
    if (value := parameters.pop(name, "")) not in ("", *choices):
        raise _refusal(f"{name} must be one of: {', '.join(choices)}")
    return value


def _refusal(why: str) -> StartupError:
    return StartupError(f"REPASSE_DATABASE_URL: {why}")
