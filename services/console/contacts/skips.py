"""The words for an import: what a column is read as, and why a row is skipped."""

from repasse.v1 import sales_pb2 as pb
from repasse.v1.workspace_pb2 import FIELD_TYPE_EMAIL, ContactField, WorkspaceFile

from ...translation import N_, _
from .details import fault_of, label_of

KINDS = {
    "phone": N_("Phone"),
    "area_code": N_("Area code"),
    "name": N_("Name"),
    "first_name": N_("First name"),
    "middle_name": N_("Middle name"),
    "last_name": N_("Last name"),
    "email": N_("Email"),
    "tags": N_("Tags"),
    "stage": N_("Stage"),
    "value": N_("Value"),
    "opted_out": N_("Opted out"),
    "channel_ids": N_("Other addresses"),
}
REASONS = {
    pb.IMPORT_REASON_UNSPECIFIED: N_("This value cannot be read."),
    pb.IMPORT_REASON_NO_PHONE: N_("The phone number is missing."),
    pb.IMPORT_REASON_NOT_A_PHONE: N_("This is not a phone number. Check its area code and its digits."),
    pb.IMPORT_REASON_ROUNDED_NUMBER: N_(
        "The spreadsheet rounded this number and lost its last digits. Format the column as text, and type it again."
    ),
    pb.IMPORT_REASON_NEEDS_REGION: N_("This number needs + and its country code."),
    pb.IMPORT_REASON_SEVERAL_PHONES: N_("There is more than one number here. Keep one."),
    pb.IMPORT_REASON_UNKNOWN_STAGE: N_("The funnel has no such stage."),
    pb.IMPORT_REASON_INVALID_VALUE: N_("This value cannot be read."),
    pb.IMPORT_REASON_AMBIGUOUS_DATE: N_(
        "The day or the month may come first. Choose the order of dates in the options."
    ),
    pb.IMPORT_REASON_PAST_LIMIT: N_("This is too long, or the contact would have too many tags or fields."),
    pb.IMPORT_REASON_EXTRA_CELLS: N_(
        "The row has more cells than the header. Put quotes around a value with a separator."
    ),
}


def why(reason: pb.ImportReason.ValueType) -> str:
    return _(REASONS.get(reason, REASONS[pb.IMPORT_REASON_UNSPECIFIED]))


def why_skipped(result: pb.ImportResult, file: WorkspaceFile) -> str:
    types = {"email": FIELD_TYPE_EMAIL} | {field.key: field.type for field in file.contact_fields}
    if result.reason == pb.IMPORT_REASON_INVALID_VALUE and result.column in types:
        return fault_of(types[result.column])
    return why(result.reason)


def column_label(column: str, file: WorkspaceFile) -> str:
    """Of `phone`, `field:cpf` or `stage:FUNNEL`, or of a field's bare key."""
    kind, _colon, name = column.partition(":")
    if kind in KINDS:
        return f"{_(KINDS[kind])}: {name}" if name else _(KINDS[kind])
    key = name if kind == "field" and name else column
    return label_of(next((each for each in file.contact_fields if each.key == key), ContactField(key=key)))
