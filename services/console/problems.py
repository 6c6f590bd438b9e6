"""What went wrong, in the person's language: an RPC's error by its stable reason, and an HTTP refusal by its status."""

from ..runtime import errors
from ..translation import ENGLISH, N_, _, language

REASONS = {
    "ETAG_MISMATCH": N_("Someone changed the draft while you were reading. Nothing was done: this is the new draft."),
    "STAGE_CHANGED": N_("The deal was not moved: it had already left that stage, or the contact has a newer deal."),
    "CONTACT_NOT_FOUND": N_("There is no such contact. It may have been erased."),
    "CONVERSATION_NOT_FOUND": N_("There is no such conversation. Its contact may have been erased."),
    "VERSION_NOT_FOUND": N_("There is no such version."),
    "VERSION_DELETED": N_("That version was deleted for its age. Choose a later one."),
    "WORKSPACE_NOT_FOUND": N_("There is no workspace of that name."),
    "CANNOT_UNDO": N_("This move cannot be undone. Move the deal instead."),
    "CONNECTION_REQUIRED": N_("No single connection reaches this contact. They must write first."),
    "ADDRESS_TAKEN": N_("Another contact has this number. Merge the two, if they are one person."),
    "ALREADY_DECIDED": N_("Someone else has already decided this request."),
    "ALREADY_ANSWERED": N_("A colleague has just replied, so nothing was done. Read it first."),
    "APPROVAL_EXPIRED": N_("The time to decide has run out, which counts as a no."),
    "ASSIGNEE_CHANGED": N_("This conversation has just changed hands, so nothing was done."),
    "NEW_MESSAGE": N_("A message has just come, so nothing was done. Read it first."),
    "NOT_A_REPLY": N_("Only a reply whose trail is still kept can be flagged."),
    "OPTED_OUT": N_("This contact asked for no more messages, so no template can be sent."),
    "TEMPLATE_UNUSABLE": N_("The contact lacks a value that this template needs."),
    "WAIT_CHANGED": N_("This conversation no longer waits for what you saw, so nothing was done. Look at it again."),
    "APPROVAL_NOT_FOUND": N_("This request is no longer kept."),
    "CAMPAIGN_NOT_FOUND": N_("There is no such campaign."),
    "LAST_ADDRESS": N_("A contact needs at least one number. Add the new one first."),
    "NOTE_NOT_FOUND": N_("There is no such note. It may have been deleted."),
    "TEMPLATE_NOT_FOUND": N_("There is no such template. It may have been removed or renamed."),
    "AGENT_NOT_FOUND": N_("There is no such agent. It may have been removed or renamed."),
    "BACKLOG_FULL": N_("Too many messages are waiting for an answer. Try again in a moment."),
    "CONNECTION_NOT_FOUND": N_("There is no such connection. It may have been removed."),
    "CONNECTION_WITHOUT_AGENT": N_("This connection has no agent to answer it."),
    "DEAL_NOT_FOUND": N_("There is no such deal. Its contact may have been erased."),
    "DOCUMENT_NOT_FOUND": N_("There is no such document."),
    "FUNNEL_NOT_FOUND": N_("There is no such funnel. It may have been removed or renamed."),
    "INVALID_FILE": N_("The team has faults. Mend them in the editor."),
    "FLAG_NOT_FOUND": N_("This flag is no longer kept."),
    "KEY_INVALID": N_("This key is unknown or was revoked. Copy it again, whole."),
    "KEY_NOT_FOUND": N_("There is no such key. It may have been revoked."),
    "AGENT_IN_USE": N_(
        "This drops a main agent that has conversations. If it was renamed, give its former identifier."
    ),
    "KNOWLEDGE_NOT_FOUND": N_("There is no such knowledge base."),
    "MEDIA_NOT_FOUND": N_("This file is no longer kept."),
    "MEDIA_TOO_LARGE": N_("This file is too large."),
    "MESSAGE_NOT_FOUND": N_("This message is no longer kept."),
    "MODEL_FAILED": N_("The model did not answer. Try again in a moment."),
    "NOT_PUBLISHED": N_("Nothing is published yet. Publish the team first."),
    "OPEN_DEAL_EXISTS": N_("The deal was not reopened: the contact has an open one in this funnel."),
    "OPERATOR_ONLY": N_("Only whoever runs Repasse can do this."),
    "PERIOD_TOO_LONG": N_("This period holds too much to show at once. Choose a shorter one."),
    "REQUEST_ID_REUSED": N_("This form was already sent. Reload the page and try again."),
    "ROLE_TOO_LOW": N_("Your role does not allow this. Ask an owner of the workspace."),
    "SECRET_UNREADABLE": N_("A secret can no longer be read. Set it again."),
    "TIME_HAS_PASSED": N_("That time has already passed."),
    "TOO_MANY_AT_ONCE": N_("Repasse is busy. Try again in a moment."),
    "TOO_MANY_FOLLOW_UPS": N_("This conversation has too many reminders. Cancel one first."),
    "TOO_MANY_TAGS": N_("This contact has too many tags. Remove one first."),
    "TURN_NOT_FOUND": N_("This trail is no longer kept."),
    "VALUE_CHANGED": N_("Someone else changed it meanwhile. Check it and try again."),
    "WEBHOOK_NOT_FOUND": N_("There is no such webhook. It may have been removed."),
    "WINDOW_CLOSED": N_("The 24-hour window has closed, so only a template can be sent."),
    "WORKSPACE_EXISTS": N_("There is already a workspace of that name."),
    "WRONG_WORKSPACE": N_("This key is of another workspace."),
}
# An error with no reason of its own has its code's name.
_CODES = {
    "INVALID_ARGUMENT": N_("A value was refused. Check what you typed."),
    "NOT_FOUND": N_("It is not there. It may have been removed."),
    "ALREADY_EXISTS": N_("It already exists."),
    "FAILED_PRECONDITION": N_("This cannot be done as things stand."),
    "ABORTED": N_("Someone else changed it meanwhile. Check it and try again."),
    "RESOURCE_EXHAUSTED": N_("This is over a limit. Try with less, or in a moment."),
    "PERMISSION_DENIED": N_("This key may not do this."),
    "INTERNAL": N_("Something went wrong in Repasse. Try again."),
}
_STATUSES = {
    400: N_("The form came with something that this page does not know. Reload it and try again."),
    403: N_("This form is from an earlier sign-in. Go back, reload the page and try again."),
    404: N_("There is no such page. What it showed may have been removed."),
    413: N_("That is too large to send at once."),
}


def explain(error: errors.RepasseError) -> str:
    """An error that the console raises itself has a reason of its own, and a message that is already translated."""
    if error.reason in REASONS:
        text = _(REASONS[error.reason])
    elif error.reason in _CODES:
        text = _(_CODES[error.reason])
    elif error.reason in ("UNREACHABLE", "UNAVAILABLE", "DEADLINE_EXCEEDED"):
        return _("Repasse is not answering. Try again in a moment.")
    else:
        return error.message
    # The service's own words name the field and the limit, but they are in English.
    particular = error.reason in _CODES or error.reason == "INVALID_FILE"
    return f"{text} ({error.message})" if particular and language() == ENGLISH else text


def explain_status(status: int) -> str:
    return _(_STATUSES.get(status, _STATUSES[400]))
