"""What rules find wrong with a reply, for a model to mend it by and a person to judge it by."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date

from repasse.internal.v1.executor_pb2 import ReplyCheck, ToolAnswer
from repasse.v1 import turn_pb2 as pb
from repasse.v1.workspace_pb2 import FACT_CHECK_OFF

from ...team.causes import cause, in_english
from ...team.folding import phrases_in
from .phrases import claimed, is_mark_of_silence, placeholders_in
from .sources import Sources
from .weekdays import wrong_weekdays

MAX_FAULTS = 20


def faults_in(
    reply: str, check: ReplyCheck, settings: Callable[[], Sequence[str]], answers: Sequence[ToolAnswer], today: date
) -> list[pb.Cause]:
    """`settings` gives texts of the workspace's own, and `answers` what tools have answered in this turn."""
    faults = list(_of_phrases(reply, check, answers))
    if check.checks.facts != FACT_CHECK_OFF:
        unsourced = (sources := Sources(check, settings, answers)).unsourced(reply)
        faults += (cause(pb.CAUSE_KIND_NO_SOURCE, fact=fact.kind, text=fact.written[:200]) for fact in unsourced)
        faults += (cause(pb.CAUSE_KIND_NO_SOURCE, fact="address", text=one) for one in sources.unknown_streets(reply))
        faults += (cause(pb.CAUSE_KIND_PLACEHOLDER, text=left) for left in placeholders_in(reply))
        faults += wrong_weekdays(reply, today, sources.said())
    return list({in_english(fault): fault for fault in faults}.values())[:MAX_FAULTS]


def _of_phrases(reply: str, check: ReplyCheck, answers: Sequence[ToolAnswer]) -> Iterator[pb.Cause]:
    if is_mark_of_silence(reply):
        yield cause(pb.CAUSE_KIND_NO_MESSAGE, text=reply)
    if never := check.checks.never_say:
        yield from (cause(pb.CAUSE_KIND_NEVER_SAY, text=phrase) for phrase in sorted(phrases_in(reply, never)))
    succeeded = {answer.tool for answer in answers if not answer.failed}
    for claim in () if check.follow_up else check.checks.claims:
        for phrase in () if claim.needs in succeeded else claimed(reply, claim.says):
            yield cause(pb.CAUSE_KIND_UNBACKED_CLAIM, text=phrase, tool=claim.needs)
