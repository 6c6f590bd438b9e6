"""How a contact's name, email, fields and opt-out are edited and merged."""

import hashlib
from collections.abc import Collection, Sequence

from repasse.v1.crm_pb2 import Contact
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.errors import InvalidArgument
from ...runtime.fields import check_text
from ...team import limits
from ...team.fields import spelling_of

PATHS = ("name", "email", "fields")


def etag_of(*stored: str) -> str:
    return hashlib.blake2b("\0".join(stored).encode(), digest_size=12).hexdigest()


def edit(contact: Contact, new: Contact, paths: Collection[str] = ()) -> Contact:
    """Replaces what `paths` names. With none, takes what is not empty, and `fields` key by key."""
    if unknown := set(paths) - {*PATHS, "*", "opted_out"}:
        raise InvalidArgument.at(
            "update_mask", f"{min(unknown)!r} cannot be updated; use name, email, fields or opted_out"
        )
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
    # `*` leaves it alone, since a program that knows nothing of opt-outs would clear them.
    opted_out = new.opted_out if "opted_out" in paths else contact.opted_out or (new.opted_out and not paths)
    return Contact(id=contact.id, name=name, email=email, fields=fields, opted_out=opted_out)


def respell(edited: Contact, stored: Contact, file: WorkspaceFile) -> None:
    """Checks the declared fields that changed. A value from before its declaration blocks no other edit."""
    for field in file.contact_fields:
        if (value := edited.fields.get(field.key)) and value != stored.fields.get(field.key):
            try:
                edited.fields[field.key] = spelling_of(field, value, file.default_region)
            except ValueError as fault:
                raise InvalidArgument.at(f"contact.fields[{field.key!r}]", str(fault)) from None


def merge(oldest: Contact, others: Sequence[Contact], name: str) -> Contact:
    """The oldest contact keeps what it has. The others fill its gaps, in order, and last the sender's name."""
    merged = Contact(id=oldest.id, opted_out=any(contact.opted_out for contact in (oldest, *others)))
    for contact in (oldest, *others, Contact(name=name)):
        merged.name, merged.email = merged.name or contact.name, merged.email or contact.email
        merged.fields.update({**contact.fields, **merged.fields})
    return merged


def notes_of_loss(contact: Contact, merged: Contact) -> list[str]:
    """A line for each value that the merge replaced, in as few notes as hold them."""
    values = [("name", contact.name, merged.name), ("email", contact.email, merged.email)]
    values += [(key, value, merged.fields[key]) for key, value in sorted(contact.fields.items())]
    notes: list[str] = []
    for line in (f"{key}: {value}" for key, value, kept in values if value not in ("", kept)):
        if notes and len(notes[-1]) + len(line) < limits.NOTE:
            line = f"{notes.pop()}\n{line}"
        notes.append(line)
    return notes


def _check(new: Contact) -> None:
    check_text("contact.name", new.name, limits.NAME)
    check_text("contact.email", new.email, limits.EMAIL)
    for key, value in new.fields.items():
        if not key.strip() or len(key) > limits.NAME:
            raise InvalidArgument.at("contact.fields", f"a key must have 1 to {limits.NAME} characters")
        check_text(f"contact.fields[{key!r}]", value, limits.CONTACT_FIELD_VALUE)
