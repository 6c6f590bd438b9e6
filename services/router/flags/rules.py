"""What the engine flags in a turn, and which questions are alike. No model is asked."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.v1.flags_pb2 import FLAG_KIND_HELD, FLAG_KIND_UNANSWERED, Flag
from repasse.v1.router_pb2 import Message
from repasse.v1.turn_pb2 import REMARK_KIND_UNANSWERED, Turn

from ...team import limits
from ...team.folding import fold_text
from ...team.terms import terms
from ..prompts.history import readable

_QUESTIONS_OF_A_TURN = 5
_COMPARED_CHARS = 300
_GROUPS_OF_A_TERM = 200
"""A term that so many groups share tells none apart, and would make the work grow with the square."""
_WAYS_OF_ASKING = frozenset(
    terms(
        "oi olá bom boa dia tarde noite favor obrigado gostaria queria quero saber pode posso consigo faz fazer faço "
        "quanto têm teria existe vcs vc aí cliente pergunta hi hello please can could do does you i have would like"
    )
)


def quoted(messages: Iterable[Message]) -> str:
    return "\n".join(map(readable, messages))[: limits.TRAIL_TEXT]


def raised_by(turn: Turn, messages: Sequence[Message]) -> list[Flag]:
    """With no ids or times."""
    flags = [
        Flag(kind=FLAG_KIND_UNANSWERED, turn_id=turn.id, question=question, agent=agent)
        for question, agent in list(_unanswered(turn).items())[:_QUESTIONS_OF_A_TURN]
    ]
    if turn.HasField("held_reply"):
        draft, faults = turn.held_reply.draft, " ".join(turn.held_reply.faults)
        held = Flag(kind=FLAG_KIND_HELD, turn_id=turn.id, question=quoted(messages), agent=draft.agent)
        held.reply, held.note = draft.text[: limits.TRAIL_TEXT], faults[: limits.TRAIL_TEXT]
        flags.append(held)
    return flags


def _unanswered(turn: Turn) -> dict[str, str]:
    """Each question's agent. One that it notes stands for the searches by which it tried."""
    noted = {step.remark.detail: step.agent for step in turn.trail if step.remark.kind == REMARK_KIND_UNANSWERED}
    searches = (step for step in turn.trail if step.HasField("knowledge_search") and not step.knowledge_search.sources)
    return noted or {step.knowledge_search.query: step.agent for step in searches}


def grouped(flags: Iterable[Flag]) -> list[list[Flag]]:
    """Each question joins the first group in which all are like it. They come oldest first, so a new one moves none."""
    groups: list[list[Flag]] = []
    wordings: list[set[frozenset[str]]] = []
    with_term: defaultdict[str, list[int]] = defaultdict(list)
    for flag in flags:
        own = _terms_of(flag.question) if flag.kind == FLAG_KIND_UNANSWERED else frozenset()
        shared = Counter(index for term in own for index in with_term[term][:_GROUPS_OF_A_TERM])
        near = (index for index in sorted(shared) if 2 * shared[index] >= len(own))
        index = next((index for index in near if all(_are_alike(own, other) for other in wordings[index])), len(groups))
        if index == len(groups):
            groups.append([])
            wordings.append(set())
            for term in own:
                with_term[term].append(index)
        groups[index].append(flag)
        wordings[index].add(own)
    return groups


def _are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    """By their cosine. Where each has a term that the other lacks, such as another product, it takes more."""
    least = 0.7 if one <= other or other <= one else 0.8
    return len(one & other) >= least * math.sqrt(len(one) * len(other))


def _terms_of(question: str) -> frozenset[str]:
    every = frozenset(terms(question := question[:_COMPARED_CHARS]))
    return every - _WAYS_OF_ASKING or every or frozenset([fold_text(question)])


def raised_until(flags: Iterable[Flag], time: Timestamp) -> list[Flag]:
    return [flag for flag in flags if flag.create_time.ToNanoseconds() <= time.ToNanoseconds()]


def standing_for(group: Sequence[Flag], flag: Flag) -> Flag:
    """Gives one of a group the count and the wordings of them all."""
    flag.times = len({one.turn_id for one in group})
    others = Counter(one.question for one in group if one.question != flag.question)
    flag.like_questions.extend(question for question, _ in others.most_common(5))
    return flag


def ranked(flags: Iterable[Flag]) -> list[Flag]:
    """The latest of each group: the most asked first, and then the newest."""
    listed = [standing_for(group, group[-1]) for group in grouped(flags)]
    return sorted(listed, key=lambda flag: (flag.times, flag.create_time.ToMicroseconds(), flag.id), reverse=True)
