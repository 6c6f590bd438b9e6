"""`update_contact`: what an agent may save on a contact, and the checking of each value."""

from collections.abc import Callable
from functools import partial

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1 import workspace_pb2 as pb
from repasse.v1.crm_pb2 import Contact

from ...team import limits, tools
from ...team.fields import email_of, spelling_of
from ...team.folding import canonical
from ...team.templates import as_text
from ..models.dialogue import Json, ToolSpec
from .tool import ToolError, spec, text, text_argument

_FORMS = {
    pb.FIELD_TYPE_NUMBER: "A number, as 1500.5.",
    pb.FIELD_TYPE_DATE: "YYYY-MM-DD.",
    pb.FIELD_TYPE_EMAIL: "An email address.",
    pb.FIELD_TYPE_PHONE: "A phone number, with its area code.",
    pb.FIELD_TYPE_CPF: "A CPF, as given.",
    pb.FIELD_TYPE_CNPJ: "A CNPJ, as given.",
    pb.FIELD_TYPE_CEP: "A CEP, of 8 digits.",
    pb.FIELD_TYPE_FILE: "The id of a file that the contact sent, from <contact_files>.",
}
_ANY_FIELDS = {
    "type": "object",
    "description": "Other facts, under short keys.",
    "additionalProperties": {"type": "string"},
}

_Writable = dict[str, pb.ContactField]


def update_tool(request: RunRequest) -> tuple[ToolSpec, Callable[[Json], CrmChange]]:
    declared = request.contact_fields
    writable = {field.key: field for field in declared if may_write(field)}
    arguments = {"name": text(), "email": text()}
    if not declared:
        arguments["fields"] = _ANY_FIELDS
    elif writable:
        arguments["fields"] = {"type": "object", "properties": {key: _schema(each) for key, each in writable.items()}}
    description = "Saves contact details. Send only changes."
    update = partial(_update, writable if declared else None, request)
    return spec(tools.UPDATE_CONTACT, description, {}, arguments), update


def may_write(field: pb.ContactField) -> bool:
    return field.agent_access in (pb.AGENT_ACCESS_UNSPECIFIED, pb.AGENT_ACCESS_WRITE)


def _schema(field: pb.ContactField) -> Json:
    description = f"{field.description.strip()} {_FORMS.get(field.type, '')}".strip()
    return text(description, enum=list(field.choices)) if field.choices else text(description)


def _update(writable: _Writable | None, request: RunRequest, arguments: Json) -> CrmChange:
    if unknown := arguments.keys() - {"name", "email", "fields"}:
        raise ToolError("The arguments are `name`, `email` and `fields`.", f"Put {min(unknown):.200} in `fields`.")
    contact = Contact(
        name=text_argument(arguments, "name", limits.NAME, required=False),
        email=text_argument(arguments, "email", limits.EMAIL, required=False),
    )
    faults = []
    try:
        contact.email = contact.email and email_of(contact.email)
    except ValueError as fault:
        faults.append(f"`email` {fault}.")
    for key, value in _fields_in(arguments).items():
        try:
            contact.fields.update(
                {key: as_text(value).strip()} if writable is None else _checked(writable, request, key, value)
            )
        except ValueError as fault:
            faults.append(f"`{key}` {fault}.")
    if faults:
        mend = "Call again with the rest. Never make a value up: if the contact's own is wrong, ask them for it."
        raise ToolError("Nothing was saved.", " ".join([*faults, mend]))
    if not contact.ByteSize():
        raise ToolError("Give at least one of `name`, `email` and `fields`.")
    return CrmChange(update_contact=contact)


def _fields_in(arguments: Json) -> Json:
    """Those that have a value."""
    fields = arguments.get("fields") or {}
    if not isinstance(fields, dict) or len(fields) > limits.CONTACT_FIELDS:
        raise ToolError(f"`fields` must be an object with at most {limits.CONTACT_FIELDS} keys.")
    if not all(0 < len(key.strip()) <= limits.NAME for key in fields):
        raise ToolError(f"A key of `fields` must have 1 to {limits.NAME} characters.")
    return {
        key.strip(): value
        for key, value in fields.items()
        if value is not None and text_argument({key: as_text(value)}, key, limits.CONTACT_FIELD_VALUE, required=False)
    }


def _checked(writable: _Writable, request: RunRequest, key: str, value: object) -> dict[str, str]:
    # A hidden field gets the answer of one that does not exist.
    if (declared := canonical(key, writable)) is None:
        raise ValueError(f"is not a field that you may write; those are: {', '.join(writable) or 'none'}")
    field = writable[declared]
    if field.type == pb.FIELD_TYPE_FILE and as_text(value).strip() not in request.contact_files:
        raise ValueError("takes only the id of a file that the contact has sent; if none is this one, ask for it")
    # In a JSON number, a point is never a mark of thousands.
    is_decimal = isinstance(value, float) and field.type == pb.FIELD_TYPE_NUMBER
    return {declared: spelling_of(field, f"{value}000" if is_decimal else as_text(value), request.default_region)}
