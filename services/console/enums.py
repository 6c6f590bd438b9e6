"""The words for the API's enum values that the pages show."""

from google.protobuf.message import Message

from ..translation import N_, _

LABELS = {
    "ROLE_UNSPECIFIED": N_("Unknown"),
    "ROLE_ATTENDANT": N_("Attendant"),
    "ROLE_BUILDER": N_("Builder"),
    "ROLE_OWNER": N_("Owner"),
    "ROLE_OPERATOR": N_("Operator"),
    "STAGE_KIND_UNSPECIFIED": N_("Open"),
    "STAGE_KIND_OPEN": N_("Open"),
    "STAGE_KIND_WON": N_("Won"),
    "STAGE_KIND_LOST": N_("Lost"),
    "ACTOR_KIND_UNSPECIFIED": N_("Unknown"),
    "ACTOR_KIND_AGENT": N_("An agent"),
    "ACTOR_KIND_API": N_("A person or a backend"),
    "ACTOR_KIND_FOLLOW_UP": N_("Follow-up"),
    "ACTOR_KIND_ENGINE": N_("First message"),
    "ACTOR_KIND_IMPORT": N_("An import"),
    "ACTOR_KIND_STAGE_MOVE": N_("A move of the whole stage"),
    "ACTOR_KIND_MERGE": N_("A merge of contacts"),
    "DELIVERY_STATE_UNSPECIFIED": N_("unknown"),
    "DELIVERY_STATE_WAITING": N_("waiting"),
    "DELIVERY_STATE_SENT": N_("sent"),
    "DELIVERY_STATE_DELIVERED": N_("delivered"),
    "DELIVERY_STATE_READ": N_("read"),
    "DELIVERY_STATE_FAILED": N_("failed"),
    "PAUSE_REASON_UNSPECIFIED": N_("Paused"),
    "PAUSE_REASON_OPERATOR": N_("Taken over"),
    "PAUSE_REASON_HANDED_TO_HUMAN": N_("Needs a person"),
    "PAUSE_REASON_BOT_CAP": N_("Maybe a bot"),
    "WAITING_REASON_UNSPECIFIED": N_("Needs a person"),
    "WAITING_REASON_HANDED_OVER": N_("Needs a person"),
    "WAITING_REASON_FAILED": N_("The AI failed"),
    "WAITING_REASON_CAPPED": N_("Over a limit"),
    "WAITING_REASON_UNDELIVERABLE": N_("Not delivered"),
    "WAITING_REASON_WRITTEN_WHILE_PAUSED": N_("Awaits a reply"),
    "WAITING_REASON_CHANGES_REFUSED": N_("Changes not saved"),
    "WAITING_REASON_HELD": N_("Reply held"),
    "WAITING_REASON_APPROVAL": N_("Needs approval"),
    "APPROVAL_STATE_UNSPECIFIED": N_("Unknown"),
    "APPROVAL_STATE_PENDING": N_("Needs approval"),
    "APPROVAL_STATE_APPROVED": N_("Approved, and under way"),
    "APPROVAL_STATE_REFUSED": N_("Not approved"),
    "APPROVAL_STATE_EXPIRED": N_("Nobody decided in time"),
    "APPROVAL_STATE_DONE": N_("Approved and done"),
    "APPROVAL_STATE_FAILED": N_("Approved, but it failed"),
    "TURN_STATUS_UNSPECIFIED": N_("No reply."),
    "TURN_STATUS_COMPLETED": N_("Answered."),
    "TURN_STATUS_FAILED": N_("No agent could answer"),
    "TURN_STATUS_MERGED": N_("Answered together with a later message."),
    "TURN_STATUS_PAUSED": N_("The AI was paused."),
    "TURN_STATUS_PENDING": N_("Still being answered."),
    "TURN_STATUS_ERASED": N_("The contact was erased."),
    "TRANSFER_REASON_UNSPECIFIED": N_("%(detail)s"),
    "TRANSFER_REASON_STAGE": N_("Owns the stage %(detail)s · no model call"),
    "TRANSFER_REASON_KEYWORD": N_("Keyword “%(detail)s” · no model call"),
    "TRANSFER_REASON_LEARNED": N_("Learned · no model call"),
    "TRANSFER_REASON_MODEL": N_("Chosen by the model"),
    "TRANSFER_REASON_CORRECTION": N_("Chosen by the model, after a correction"),
    "TRANSFER_REASON_FALLBACK": N_("Fallback: %(detail)s"),
    "REMARK_KIND_UNSPECIFIED": N_("remark"),
    "REMARK_KIND_CORRECTION": N_("made no valid transfer, and was corrected"),
    "REMARK_KIND_FAILURE": N_("an attempt failed"),
    "REMARK_KIND_SKIPPED": N_("skipped after failing"),
    "REMARK_KIND_EMPTY_KEY": N_("a key had no value yet"),
    "REMARK_KIND_LOOP_EXIT": N_("ended the loop early"),
    "REMARK_KIND_TASK_RETURN": N_("returned its result"),
    "REMARK_KIND_OUTAGE": N_("went on without a server or a knowledge base"),
    "REMARK_KIND_CHANGE_SKIPPED": N_("a CRM change was not applied"),
    "REMARK_KIND_GUESS_KEPT": N_("the early start was right"),
    "REMARK_KIND_GUESS_DROPPED": N_("the early start was thrown away"),
    "REMARK_KIND_FOLLOW_UP": N_("a follow-up"),
    "REMARK_KIND_RESTART": N_("the turn started over"),
    "REMARK_KIND_MODEL_DOWN": N_("a model is down"),
    "REMARK_KIND_WAITED": N_("waited for the provider"),
    "REMARK_KIND_PROMPT_SHORTENED": N_("the prompt was shortened to fit the model"),
    "REMARK_KIND_OPTED_OUT": N_("the contact has opted out"),
    "REMARK_KIND_FILE_UNREAD": N_("a file could not be read"),
    "REMARK_KIND_UNANSWERED": N_("the documents do not answer"),
    "REMARK_KIND_CHECK": N_("the reply failed a check"),
    "REMARK_KIND_NOT_CALLED": N_("this is a test, so the tool was not called"),
    "REMARK_KIND_WINDOW_CLOSED": N_("no follow-up was written, because the window had closed"),
    "REMARK_KIND_TRAIL_FULL": N_("the trail is full; later steps are left out"),
}


def enum_name(message: Message, field: str) -> str:
    """The name of an enum field's value."""
    kind = message.DESCRIPTOR.fields_by_name[field].enum_type
    assert kind is not None
    # A newer service may send a value that this release does not know.
    return str(kind.values_by_number.get(getattr(message, field), kind.values[0]).name)


def enum_label(message: Message, field: str, **values: object) -> str:
    return _(LABELS[enum_name(message, field)], **values)
