"""A contact's name, email and fields."""

import hashlib
import json
from collections.abc import Collection

from sqlalchemy import bindparam, update

from repasse.v1.crm_pb2 import Contact

from ..runtime.database import Queries, Row
from ..runtime.errors import InvalidArgument
from ..runtime.fields import check_text
from ..team import limits
from .tables import contacts

PATHS = ("name", "email", "fields")
_SAVE = update(contacts).where(contacts.c.id == bindparam("contact_id"))


def of_row(row: Row) -> Contact:
    return Contact(id=row["id"], name=row["name"], email=row["email"], fields=json.loads(row["fields"]))


def etag_of(row: Row) -> str:
    return hashlib.blake2b("\0".join(row[column] for column in PATHS).encode(), digest_size=12).hexdigest()


def edit(contact: Contact, new: Contact, paths: Collection[str] = ()) -> Contact:
    """Replaces what `paths` names. With none, takes what is not empty, and `fields` key by key."""
    if unknown := set(paths) - {*PATHS, "*"}:
        raise InvalidArgument.at("update_mask", f"{min(unknown)!r} cannot be updated; use name, email or fields")
    _check(new)
    replaced = PATHS if "*" in paths else paths
    name, email = new.name.strip(), new.email.strip()
    if paths:
        name = name if "name" in replaced else contact.name
        email = email if "email" in replaced else contact.email
        fields = dict(new.fields if "fields" in replaced else contact.fields)
    else:
        name, email, fields = name or contact.name, email or contact.email, {**contact.fields, **new.fields}
    fields = {key: value for key, value in fields.items() if value}
    # A merge may have left more than the limit, which must not stop the contact from being edited.
    if len(fields) > max(limits.CONTACT_FIELDS, len(contact.fields)):
        raise InvalidArgument.at("contact.fields", f"a contact has at most {limits.CONTACT_FIELDS} fields")
    return Contact(id=contact.id, name=name, email=email, fields=fields)


async def save(transaction: Queries, contact: Contact) -> None:
    fields = json.dumps(dict(contact.fields), ensure_ascii=False, sort_keys=True)
    await transaction.run(_SAVE, contact_id=contact.id, name=contact.name, email=contact.email, fields=fields)


def _check(new: Contact) -> None:
    check_text("contact.name", new.name, limits.NAME)
    check_text("contact.email", new.email, limits.EMAIL)
    for key, value in new.fields.items():
        if not key.strip() or len(key) > limits.NAME:
            raise InvalidArgument.at("contact.fields", f"a key must have 1 to {limits.NAME} characters")
        check_text(f"contact.fields[{key!r}]", value, limits.CONTACT_FIELD_VALUE)
