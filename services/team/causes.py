"""The one sentence for each cause of a trail's step: in English for models and logs, and in a reader's language."""

from collections import defaultdict

from repasse.v1 import turn_pb2 as pb

from ..translation import ENGLISH, N_, speaking, translated
from . import limits

_SENTENCES = {
    pb.CAUSE_KIND_AGENT_FAILED: N_("%(agent)s failed"),
    pb.CAUSE_KIND_STAGE_UNOWNED: N_("no sub-agent owns the stage '%(stage)s'"),
    pb.CAUSE_KIND_NO_CHOICE: N_("the model chose nobody"),
    pb.CAUSE_KIND_NO_SOURCE: N_("%(fact)s “%(text)s” has no source."),
    pb.CAUSE_KIND_PLACEHOLDER: N_("“%(text)s” is a placeholder."),
    pb.CAUSE_KIND_WRONG_WEEKDAY: N_("%(date)s is %(weekday)s, not “%(text)s”."),
    pb.CAUSE_KIND_NO_MESSAGE: N_("“%(text)s” is no message, and a reply is due."),
    pb.CAUSE_KIND_NEVER_SAY: N_("“%(text)s” must never be said."),
    pb.CAUSE_KIND_UNBACKED_CLAIM: N_("It says “%(text)s”, but %(tool)s has not succeeded in this turn."),
    pb.CAUSE_KIND_RULE_BROKEN: N_("It breaks the rule “%(text)s”"),
    pb.CAUSE_KIND_RULES_UNJUDGED: N_("The rules could not be judged"),
    pb.CAUSE_KIND_CALL_DROPPED: N_("dropped, because %(tool)s was not done"),
    pb.CAUSE_KIND_CALL_UNFINISHED: N_("the run ended before the tool answered"),
    pb.CAUSE_KIND_AWAITS_APPROVAL: N_("not made yet: a person was asked to approve it"),
    pb.CAUSE_KIND_SILENCE: N_("silence in %(stage)s"),
    pb.CAUSE_KIND_SET_TIME: N_("at the time that was set"),
    pb.CAUSE_KIND_HANDED_BACK: N_("to answer what was waiting"),
    pb.CAUSE_KIND_ROUND: N_("in round %(count)s"),
    pb.CAUSE_KIND_MODEL_REPLACED: N_("%(next)s takes over from %(model)s"),
    pb.CAUSE_KIND_MODEL_DOWN: N_("%(model)s is down, and was skipped"),
    pb.CAUSE_KIND_MODEL_UNUSABLE: N_("%(model)s was skipped"),
    pb.CAUSE_KIND_MODEL_AWAITED: N_("%(model)s was down, and %(count)s requests to it failed"),
    pb.CAUSE_KIND_FILES_WITHHELD: N_("%(model)s goes on without %(count)s file(s)"),
    pb.CAUSE_KIND_SERVER_AWAY: N_("MCP server %(server)s"),
    pb.CAUSE_KIND_TOOL_MISSING: N_("MCP server %(server)s: it has no tool %(tool)s"),
    pb.CAUSE_KIND_TOO_MANY_TOOLS: N_("an agent has at most %(most)s tools, so %(count)s were left out; use `allow`"),
    pb.CAUSE_KIND_WORDS_ALONE: N_("searched by words alone"),
    pb.CAUSE_KIND_MOVE_OVERTAKEN: N_("someone else moved the deal meanwhile"),
}
_TERMS = {
    "fact": {
        "amount": N_("The amount"),
        "percentage": N_("The percentage"),
        "link": N_("The link"),
        "email address": N_("The email address"),
        "phone number": N_("The phone number"),
        "code": N_("The code"),
        "tax number": N_("The tax number"),
        "address": N_("The address"),
    },
    "weekday": {
        "monday": N_("a Monday"),
        "tuesday": N_("a Tuesday"),
        "wednesday": N_("a Wednesday"),
        "thursday": N_("a Thursday"),
        "friday": N_("a Friday"),
        "saturday": N_("a Saturday"),
        "sunday": N_("a Sunday"),
    },
}


def cause(kind: "pb.CauseKind.ValueType", **details: object) -> pb.Cause:
    return pb.Cause(kind=kind, details={name: str(value)[: limits.TRAIL_TEXT] for name, value in details.items()})


def worded(why: pb.Cause) -> str:
    """In the reader's language, without its `error`. Empty if there is no cause, or this release does not know it."""
    details = defaultdict(str, why.details)
    for name, terms in _TERMS.items():
        if details[name] in terms:
            details[name] = translated(terms[details[name]])
    return translated(_SENTENCES[why.kind]) % details if why.kind in _SENTENCES else ""


def in_english(why: pb.Cause) -> str:
    with speaking(ENGLISH):
        return ": ".join(filter(None, (worded(why), why.details.get("error"))))


def remark_of(kind: "pb.RemarkKind.ValueType", about: str | pb.Cause) -> pb.Remark:
    if isinstance(about, str):
        return pb.Remark(kind=kind, detail=about[: limits.TRAIL_TEXT])
    return pb.Remark(kind=kind, detail=in_english(about)[: limits.TRAIL_TEXT], cause=about)
