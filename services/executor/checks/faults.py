"""What rules find wrong with a reply, in words that a model can mend it by and a person can judge it by."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date

from repasse.internal.v1.executor_pb2 import ReplyCheck, ToolAnswer
from repasse.v1.workspace_pb2 import FACT_CHECK_OFF

from ...team.folding import phrases_in
from .phrases import claimed, is_mark_of_silence, placeholders_in
from .sources import Sources
from .weekdays import wrong_weekdays

MAX_FAULTS = 20


def faults_in(
    reply: str, check: ReplyCheck, settings: Callable[[], Sequence[str]], answers: Sequence[ToolAnswer], today: date
) -> list[str]:
    """`settings` gives texts of the workspace's own, and `answers` what tools have answered in this turn."""
    faults = list(_of_phrases(reply, check, answers))
    if check.checks.facts != FACT_CHECK_OFF:
        unsourced = (sources := Sources(check, settings, answers)).unsourced(reply)
        faults += (f"The {fact.kind} “{fact.written:.200}” has no source." for fact in unsourced)
        faults += (f"The address “{street}” has no source." for street in sources.unknown_streets(reply))
        faults += (f"“{left}” is a placeholder." for left in placeholders_in(reply))
        faults += wrong_weekdays(reply, today, sources.said())
    return list(dict.fromkeys(faults))[:MAX_FAULTS]


def _of_phrases(reply: str, check: ReplyCheck, answers: Sequence[ToolAnswer]) -> Iterator[str]:
    if is_mark_of_silence(reply):
        yield f"“{reply}” is no message, and a reply is due."
    if never := check.checks.never_say:
        yield from (f"“{phrase}” must never be said." for phrase in sorted(phrases_in(reply, never)))
    succeeded = {answer.tool for answer in answers if not answer.failed}
    for claim in () if check.follow_up else check.checks.claims:
        for phrase in () if claim.needs in succeeded else claimed(reply, claim.says):
            yield f"It says “{phrase}”, but {claim.needs} has not succeeded in this turn."
