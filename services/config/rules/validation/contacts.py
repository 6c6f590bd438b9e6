"""Checks what a file says of contacts: their declared fields, their region and their stop words."""

from collections.abc import Sized

from repasse.v1 import workspace_pb2 as pb

from ....team import limits
from ....team.folding import fold, words
from ....translation import _
from .checks import NAME, NAME_RULE, Checks, does_nothing, each, too_many

_MAX_STOP_WORDS = 100


def check_contacts(checks: Checks) -> None:
    file = checks.file
    if file.default_region:
        from phonenumbers import SUPPORTED_REGIONS

        checks.refers("default_region", file.default_region, sorted(SUPPORTED_REGIONS), "two-letter country code")
    _check_count(checks, "contact_fields", file.contact_fields, limits.CONTACT_FIELDS)
    checks.unique(((f"{at}.key", field.key) for at, field in each("contact_fields", file.contact_fields)), fold)
    for at, field in each("contact_fields", file.contact_fields):
        checks.form(f"{at}.key", field.key, NAME, NAME_RULE)
        _check_choices(checks, f"{at}.choices", field)
        if field.per_deal and not file.funnels:
            checks.fault(
                f"{at}.per_deal", "has no effect with no funnel; remove it", "NO_EFFECT", sentence=does_nothing()
            )
    _check_count(checks, "opt_out_words", file.opt_out_words, _MAX_STOP_WORDS)
    for at, phrase in each("opt_out_words", file.opt_out_words):
        if not words(phrase):
            checks.fault(
                at,
                "needs a letter or a digit, because punctuation and emoji do not count",
                sentence=_("Each line needs a letter or a digit. Punctuation and emoji do not count."),
            )


def _check_choices(checks: Checks, at: str, field: pb.ContactField) -> None:
    if field.type == pb.FIELD_TYPE_CHOICE and not field.choices:
        checks.fault(
            at,
            "is required: the values that the field may have",
            "REQUIRED",
            sentence=_("List the values that the field may have."),
        )
    elif field.type != pb.FIELD_TYPE_CHOICE and field.choices:
        checks.fault(
            at,
            "needs `type: choice`; set that, or remove this",
            "NO_EFFECT",
            sentence=_("This is only for the type “Choice”. Change the type, or clear this."),
        )
    checks.unique(each(at, field.choices), fold)
    for where, choice in each(at, field.choices):
        checks.name(where, choice)


def _check_count(checks: Checks, at: str, items: Sized, limit: int) -> None:
    if len(items) > limit:
        checks.fault(at, f"has {len(items)}; the limit is {limit}", sentence=too_many(limit))
