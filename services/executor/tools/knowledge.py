"""The tools that search an agent's knowledge bases, and note what those lack."""

from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1.turn_pb2 import CAUSE_KIND_WORDS_ALONE, REMARK_KIND_UNANSWERED

from ...team import limits, tools
from ...team.causes import cause
from ..knowledge.index import Hit
from ..knowledge.search import Found, KnowledgeSearcher, SemanticOptions, Unsearchable
from ..models.dialogue import Json
from ..models.meter import RunUsage
from ..steps import StepRecorder
from ..text import clean
from .tool import Tool, ToolError, spec, text, text_argument

MAX_PASSAGES = 5
_QUESTION_CHARS = 300
_NOTES = "Call it when you searched and the documents do not answer the contact's question."
_PURPOSE = "Searches the business's documents, and returns the passages that match best. They cover:"
_QUERY = text("The words that the passage would hold, in the documents' language. Synonyms help.")


def unanswered_tool(steps: StepRecorder) -> Tool:
    async def note(arguments: Json) -> str:
        steps.remark(REMARK_KIND_UNANSWERED, text_argument(arguments, "question", _QUESTION_CHARS))
        return "Noted for the team's editors. Nobody will reply because of it, so promise nothing."

    return Tool(spec(tools.NOTE_UNANSWERED, _NOTES, {"question": text("Short, with no personal data.")}), note)


async def find_passages(request: RunRequest, searcher: KnowledgeSearcher, run_usage: RunUsage, query: str) -> Found:
    options = SemanticOptions(request.embedding_model, run_usage)
    return await searcher.search(request.workspace, request.knowledge, query, MAX_PASSAGES, options)


def knowledge_tool(request: RunRequest, searcher: KnowledgeSearcher, run_usage: RunUsage, steps: StepRecorder) -> Tool:
    async def search(arguments: Json) -> str:
        query = text_argument(arguments, "query", limits.TRAIL_TEXT)
        try:
            hits, words_alone = await find_passages(request, searcher, run_usage, query)
        except Unsearchable as why:
            steps.outage(str(why))
            raise ToolError("The documents cannot be searched now.") from None
        if words_alone:
            steps.outage(cause(CAUSE_KIND_WORDS_ALONE, error=clean(words_alone)))
        steps.search(query, [hit.source for hit in hits])
        return "\n\n".join(map(_cited, hits)) or "No passage matches. Try other words, or say that you do not know."

    bases = [f"- {base.name}: {base.description}".removesuffix(": ") for base in request.knowledge]
    return Tool(spec(tools.SEARCH_KNOWLEDGE, "\n".join([_PURPOSE, *bases]), {"query": _QUERY}), search)


def _cited(hit: Hit) -> str:
    return f"[Source: {', '.join(filter(None, (hit.source.document, hit.source.section)))}]\n{hit.text}"
