"""Secrets, encrypted with a key derived from `REPASSE_SECRET_KEY`."""

import os
from collections.abc import Iterable
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from sqlalchemy import bindparam, delete, select, update

from repasse.v1.config_pb2 import Secret

from ...runtime.database import NOW, Database, Queries, among, insert
from ...runtime.errors import FailedPrecondition
from ...runtime.paging import cut_page, read_token
from ...runtime.times import timestamp
from .tables import secrets

_NONCE_BYTES = 12

_OWN = secrets.c.workspace == bindparam("workspace")
_NEW = insert(secrets).values(update_time=NOW)
_SET = _NEW.on_conflict_do_update(
    index_elements=[secrets.c.workspace, secrets.c.name], set_={"sealed": _NEW.excluded.sealed, "update_time": NOW}
).returning(secrets.c.update_time)
_READ = select(secrets.c.name, secrets.c.sealed).where(_OWN, among(secrets.c.name, "names"))
_NAMES = select(secrets.c.name, secrets.c.update_time).where(_OWN)
_LIST = _NAMES.where(secrets.c.name > bindparam("after")).order_by(secrets.c.name).limit(bindparam("limit"))
_ALL = select(secrets.c.workspace, secrets.c.name, secrets.c.sealed)
_RESEAL = update(secrets).where(secrets.c.workspace == bindparam("home"), secrets.c.name == bindparam("own_name"))
_DELETE = delete(secrets).where(_OWN, secrets.c.name == bindparam("name"))


class Vault:
    """Writes and reads values. Each is bound to its workspace and name, so a row copied elsewhere does not open."""

    def __init__(self, database: Database, secret_key: str) -> None:
        self._database = database
        self._cipher = AESGCM(HKDF(SHA256(), length=32, salt=None, info=b"repasse secrets").derive(secret_key.encode()))

    async def write(self, workspace: str, name: str, value: str) -> Secret:
        row = await self._database.one(_SET, workspace=workspace, name=name, sealed=self._seal(workspace, name, value))
        return Secret(name=name, update_time=timestamp(row["update_time"]))

    async def read(self, workspace: str, names: Iterable[str]) -> dict[str, str]:
        rows = await self._database.rows(_READ, workspace=workspace, names=list(names))
        return {row["name"]: self._open(workspace, row["name"], row["sealed"]) for row in rows}

    async def reseal(self, former: "Vault") -> list[str]:
        """Seals with this key all that the other opens. Names those that neither does, as `WORKSPACE/NAME`."""
        unreadable = []
        for workspace, name, sealed in await self._database.rows(_ALL):
            for vault in (self, former):
                with suppress(FailedPrecondition):
                    sealed = self._seal(workspace, name, vault._open(workspace, name, sealed))
                    await self._database.run(_RESEAL, home=workspace, own_name=name, sealed=sealed)
                    break
            else:
                unreadable.append(f"{workspace}/{name}")
        return unreadable

    async def has_another_key(self) -> bool:
        """Whether there are secrets, and this key opens none of them."""
        rows = await self._database.rows(_ALL)
        for workspace, name, sealed in rows:
            with suppress(FailedPrecondition):
                self._open(workspace, name, sealed)
                return False
        return bool(rows)

    def _seal(self, workspace: str, name: str, value: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, value.encode(), _binding(workspace, name))

    def _open(self, workspace: str, name: str, sealed: bytes) -> str:
        try:
            return self._cipher.decrypt(
                sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], _binding(workspace, name)
            ).decode()
        except InvalidTag:
            raise FailedPrecondition(
                f"the secret {name!r} does not open with this REPASSE_SECRET_KEY; "
                "restore the key that it was set under, or set the secret again",
                reason="SECRET_UNREADABLE",
            ) from None


async def names(queries: Queries, workspace: str) -> set[str]:
    return {row["name"] for row in await queries.rows(_NAMES, workspace=workspace)}


async def page(queries: Queries, workspace: str, size: int, token: str) -> tuple[list[Secret], str]:
    (after,) = read_token(token, ("",))
    found = await queries.rows(_LIST, workspace=workspace, after=after, limit=size + 1)
    rows, token = cut_page(found, size, lambda row: (row["name"],))
    return [Secret(name=row["name"], update_time=timestamp(row["update_time"])) for row in rows], token


async def remove(queries: Queries, workspace: str, name: str) -> None:
    await queries.run(_DELETE, workspace=workspace, name=name)


def _binding(workspace: str, name: str) -> bytes:
    return f"{workspace}/{name}".encode()
