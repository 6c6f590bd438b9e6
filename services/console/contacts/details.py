"""A contact's name, email and fields as a form shows them, and what an edit of that form changes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from repasse.v1 import workspace_pb2 as pb
from repasse.v1.crm_pb2 import Contact

from ...team import limits
from ...team.fields import spelling_of
from ...team.folding import canonical, fold
from ...translation import ENGLISH, N_, _, language, number
from .. import formats

_FAULTS = {
    pb.FIELD_TYPE_NUMBER: N_("This is not a clear number. Write it as 1500 or 1500.50."),
    pb.FIELD_TYPE_DATE: N_("This is not a date with its day, month and year."),
    pb.FIELD_TYPE_EMAIL: N_("This is not an email address, such as name@example.com."),
    pb.FIELD_TYPE_PHONE: N_("This is not a phone number. Check its digits, and give + and the country code."),
    pb.FIELD_TYPE_CPF: N_("This is not a valid CPF. A digit is wrong or missing."),
    pb.FIELD_TYPE_CNPJ: N_("This is not a valid CNPJ. A digit is wrong or missing."),
    pb.FIELD_TYPE_CEP: N_("This is not a CEP, which has 8 digits."),
    pb.FIELD_TYPE_CHOICE: N_("This is not one of the field's choices."),
}
_PUNCTUATED = {
    pb.FIELD_TYPE_CPF: (r"(\d{3})(\d{3})(\d{3})(\d{2})", r"\1.\2.\3-\4"),
    pb.FIELD_TYPE_CNPJ: (r"(\w{2})(\w{3})(\w{3})(\w{4})(\d{2})", r"\1.\2.\3/\4-\5"),
    pb.FIELD_TYPE_CEP: (r"(\d{5})(\d{3})", r"\1-\2"),
}
_INPUTS = {pb.FIELD_TYPE_EMAIL: "email", pb.FIELD_TYPE_PHONE: "tel", pb.FIELD_TYPE_NUMBER: "decimal"}
_INPUTS |= dict.fromkeys((pb.FIELD_TYPE_CPF, pb.FIELD_TYPE_CEP), "numeric")


class Detail(NamedTuple):
    name: str
    """Its control's: `name`, `email` or `field.KEY`."""
    label: str
    declared: pb.ContactField
    most: int
    stored: str
    shown: str

    @property
    def control(self) -> str:
        """A value from before its declaration gets a control that can hold it."""
        if self.declared.type == pb.FIELD_TYPE_CHOICE:
            return "select"
        if self.declared.type == pb.FIELD_TYPE_DATE and self.shown in ("", _spelt(self.declared, self.shown, "")):
            return "date"
        is_prose = self.name != "name" and self.declared.type <= pb.FIELD_TYPE_TEXT
        return "textarea" if is_prose or "\n" in self.shown else "text"

    @property
    def to_read(self) -> str:
        """Where it stands in no control, and so need not read back."""
        if self.control == "date" and self.stored:
            return formats.day_and_year(date.fromisoformat(self.shown))
        if self.declared.type == pb.FIELD_TYPE_NUMBER and re.fullmatch(r"-?\d{1,12}(\.\d{1,3})?", self.stored):
            return number(float(self.stored))
        return self.shown

    @property
    def is_document(self) -> bool:
        """A value from before its declaration is a text like any other."""
        return self.declared.type == pb.FIELD_TYPE_FILE and (not self.stored or self.stored.startswith("media_"))

    @property
    def keyboard(self) -> str:
        return _INPUTS.get(self.declared.type, "text")


@dataclass
class Edit:
    contact: Contact
    faults: dict[str, str] = field(default_factory=dict)
    has_conflict: bool = False


def details_of(contact: Contact, file: pb.WorkspaceFile) -> list[Detail]:
    def detail(name: str, label: str, declared: pb.ContactField, most: int, stored: str) -> Detail:
        return Detail(name, label, declared, most, stored, _plain(_shown(declared, stored, file)))

    declared = {each.key: each for each in file.contact_fields}
    declared |= {key: pb.ContactField(key=key) for key in sorted(contact.fields) if key not in declared}
    return [
        detail("name", _("Name"), pb.ContactField(), limits.NAME, contact.name),
        detail("email", _("Email"), pb.ContactField(type=pb.FIELD_TYPE_EMAIL), limits.EMAIL, contact.email),
        *(
            detail(f"field.{key}", label_of(each), each, limits.CONTACT_FIELD_VALUE, contact.fields.get(key, ""))
            for key, each in declared.items()
        ),
    ]


def label_of(declared: pb.ContactField) -> str:
    """A key has no accents, so each of its words is spelt as its description has it."""
    if declared.key in ("cpf", "cnpj", "cep"):
        return declared.key.upper()
    spelt = {fold(word): word.lower() for word in re.findall(r"\w+", declared.description) if not word.isascii()}
    label = " ".join(spelt.get(fold(word), word) for word in declared.key.split("_"))
    return label[:1].upper() + label[1:]


def fault_of(kind: pb.FieldType.ValueType) -> str:
    return _(_FAULTS[kind]) if kind in _FAULTS else _("This value cannot be read.")


def edited(contact: Contact, file: pb.WorkspaceFile, form: Mapping[str, str]) -> Edit:
    """Applies only what differs from each control's `was.NAME`, so that others' changes to the rest stand."""
    edit = Edit(Contact(name=contact.name, email=contact.email, fields=contact.fields, etag=contact.etag))
    # A field that someone has removed meanwhile may still be in the form.
    in_form = {name.removeprefix("field."): "" for name in form if name.startswith("field.")}
    every = Contact(name=contact.name, email=contact.email, fields=in_form | dict(contact.fields))
    for detail in details_of(every, file):
        was = _plain(form.get(f"was.{detail.name}", ""))
        if (typed := _plain(form.get(detail.name, was))) not in (was, detail.shown):
            _apply(edit, detail, was, typed, file.default_region)
    _add_field(edit, file, _plain(form.get("new_key", "")), _plain(form.get("new_value", "")))
    return edit


def _apply(edit: Edit, detail: Detail, was: str, typed: str, region: str) -> None:
    if len(typed) > detail.most:
        edit.faults[detail.name] = _("This is longer than %(most)s characters.", most=number(detail.most))
    elif (spelt := typed and _spelt(detail.declared, typed, region)) is None:
        edit.faults[detail.name] = fault_of(detail.declared.type)
    elif was != detail.shown and spelt != detail.stored:
        edit.has_conflict = True
        edit.faults[detail.name] = (
            _("Someone changed this to “%(value)s” meanwhile. Save again to replace it.", value=detail.shown)
            if detail.shown
            else _("Someone cleared this meanwhile. Save again to fill it.")
        )
    elif detail.declared.key:
        # As typed, since the CRM reads it again, and would find the stored spelling 1.234 ambiguous.
        edit.contact.fields[detail.declared.key] = typed
    else:
        setattr(edit.contact, detail.name, spelt)


def _add_field(edit: Edit, file: pb.WorkspaceFile, key: str, value: str) -> None:
    if not (key or value) or (value and edit.contact.fields.get(key) == value):
        return
    if not (key and value):
        edit.faults["new_key"] = _("Give the new field a name and a value.")
    elif canonical(key, [*edit.contact.fields, *(each.key for each in file.contact_fields)]):
        edit.faults["new_key"] = _("There is already a field of that name, above.")
    else:
        edit.contact.fields[key] = value


def _spelt(declared: pb.ContactField, text: str, region: str) -> str | None:
    try:
        return spelling_of(declared, text, region)
    except ValueError:
        return None


def _shown(declared: pb.ContactField, stored: str, file: pb.WorkspaceFile) -> str:
    """As people write it, in a form that reads back as the same value."""
    if declared.type in _PUNCTUATED and (found := re.fullmatch(_PUNCTUATED[declared.type][0], stored)):
        return found.expand(_PUNCTUATED[declared.type][1])
    if declared.type == pb.FIELD_TYPE_NUMBER and language() != ENGLISH and re.fullmatch(r"-?\d+\.\d+", stored):
        return stored.replace(".", ",")
    if declared.type == pb.FIELD_TYPE_PHONE and file.default_region:
        return formats.phone(stored, file)
    return stored


def _plain(text: str) -> str:
    """Browsers rewrite the ends of lines."""
    return re.sub("\r\n?", "\n", text).strip()
