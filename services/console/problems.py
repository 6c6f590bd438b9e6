"""What went wrong, in the person's language: an RPC's error by its stable reason, and an HTTP refusal by its status."""

from ..runtime import errors
from ..translation import N_, _

_REASONS = {
    "UNREACHABLE": N_("Repasse is not answering. Try again in a moment."),
    "ETAG_MISMATCH": N_("Someone changed the draft while you were reading. Nothing was done: this is the new draft."),
    "STAGE_CHANGED": N_("The deal was not moved: it had already left that stage, or the contact has a newer deal."),
    "CONTACT_NOT_FOUND": N_("There is no such contact. It may have been erased."),
    "CONVERSATION_NOT_FOUND": N_("There is no such conversation. Its contact may have been erased."),
    "VERSION_NOT_FOUND": N_("There is no such version."),
    "WORKSPACE_NOT_FOUND": N_("There is no workspace of that name."),
}
_STATUSES = {
    "400": N_("The form came with something that this page does not know. Reload it and try again."),
    "403": N_("This form is from an earlier sign-in. Go back, reload the page and try again."),
    "404": N_("There is no such page. What it showed may have been removed."),
}


def explain(error: errors.RepasseError) -> str:
    return _(_REASONS[error.reason]) if error.reason in _REASONS else error.message


def explain_status(status: int, detail: str) -> str:
    return _(_STATUSES[str(status)]) if str(status) in _STATUSES else detail
