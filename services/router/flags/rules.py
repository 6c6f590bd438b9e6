"""What the engine flags in a turn, and which questions are alike. No model is asked."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from repasse.v1.flags_pb2 import FLAG_KIND_HELD, FLAG_KIND_UNANSWERED, Flag
from repasse.v1.router_pb2 import Message
from repasse.v1.turn_pb2 import Turn
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...team import limits
from ...team.folding import fold_text
from ...team.outcomes import arguments_of
from ...team.terms import terms
from ...team.tools import NOTE_UNANSWERED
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


def raised_by(turn: Turn, messages: Sequence[Message], file: WorkspaceFile) -> list[Flag]:
    """With no ids or times."""
    flags = [
        Flag(kind=FLAG_KIND_UNANSWERED, turn_id=turn.id, question=question, agent=agent)
        for question, agent in list(_unanswered(turn, file).items())[:_QUESTIONS_OF_A_TURN]
    ]
    if turn.HasField("held_reply"):
        draft, faults = turn.held_reply.draft, " ".join(turn.held_reply.faults)
        held = Flag(kind=FLAG_KIND_HELD, turn_id=turn.id, question=quoted(messages), agent=draft.agent)
        held.reply, held.note = draft.text[: limits.TRAIL_TEXT], faults[: limits.TRAIL_TEXT]
        flags.append(held)
    return flags


def _unanswered(turn: Turn, file: WorkspaceFile) -> dict[str, str]:
    """Each question's agent. One that it notes stands for the searches by which it tried."""
    noted, searched = {}, {}
    for step in turn.trail:
        call = step.tool_call
        if call.tool == NOTE_UNANSWERED.name and not call.failed and all(one.name != call.tool for one in file.tools):
            question = str(arguments_of(call).get("question", ""))
            noted[question.encode(errors="ignore").decode().strip()] = step.agent
        elif step.HasField("knowledge_search") and not step.knowledge_search.sources:
            searched[step.knowledge_search.query] = step.agent
    noted.pop("", None)
    return noted or searched


def grouped(flags: Iterable[Flag]) -> list[list[Flag]]:
    """Each question joins the group whose first is most like it. They come oldest first, so a new one moves none."""
    groups: list[list[Flag]] = []
    sizes: list[int] = []
    with_term: defaultdict[str, list[int]] = defaultdict(list)
    for flag in flags:
        own = _terms_of(flag.question) if flag.kind == FLAG_KIND_UNANSWERED else set()
        shared = Counter(index for term in own for index in with_term[term][:_GROUPS_OF_A_TERM])
        likenesses = ((_likeness(count, len(own), sizes[index]), -index) for index, count in shared.items())
        likeness, earliest = max(likenesses, default=(0, 0))
        if likeness:
            groups[-earliest].append(flag)
            continue
        for term in own:
            with_term[term].append(len(groups))
        groups.append([flag])
        sizes.append(len(own))
    return groups


def _likeness(shared: int, one: int, other: int) -> float:
    """The cosine, or 0. Where each has a term that the other lacks, such as another product, it takes more."""
    cosine = shared / math.sqrt(one * other)
    return cosine if cosine >= (0.7 if shared in (one, other) else 0.8) else 0


def _terms_of(question: str) -> set[str]:
    every = set(terms(question := question[:_COMPARED_CHARS]))
    return every - _WAYS_OF_ASKING or every or {fold_text(question)}


def ranked(flags: Iterable[Flag]) -> list[Flag]:
    """The latest of each group: the most asked first, and then the newest."""
    listed = []
    for group in grouped(flags):
        latest = group[-1]
        latest.times = len({flag.turn_id for flag in group})
        others = Counter(flag.question for flag in group if flag.question != latest.question)
        latest.like_questions.extend(question for question, _ in others.most_common(5))
        listed.append(latest)
    return sorted(listed, key=lambda flag: (flag.times, flag.create_time.ToMicroseconds(), flag.id), reverse=True)
