"""The tool that searches an agent's knowledge bases."""

from repasse.internal.v1.executor_pb2 import RunRequest

from ...team import limits, tools
from ..knowledge.index import Hit
from ..knowledge.search import KnowledgeSearcher, SemanticOptions, Unsearchable
from ..models.dialogue import Json
from ..models.meter import RunUsage
from ..steps import StepRecorder
from .tool import Tool, ToolError, spec, text, text_argument

MAX_PASSAGES = 5
_PURPOSE = "Searches the business's documents, and returns the passages that match best. They cover:"
_QUERY = text("The words that the passage would hold, in the documents' language. Synonyms help.")


def knowledge_tool(request: RunRequest, searcher: KnowledgeSearcher, run_usage: RunUsage, steps: StepRecorder) -> Tool:
    async def search(arguments: Json) -> str:
        query = text_argument(arguments, "query", limits.TRAIL_TEXT)
        try:
            hits, words_alone = await searcher.search(
                request.workspace,
                request.knowledge,
                query,
                MAX_PASSAGES,
                SemanticOptions(request.embedding_model, run_usage),
            )
        except Unsearchable as why:
            steps.outage(str(why))
            raise ToolError("The documents cannot be searched now.") from None
        if words_alone:
            steps.outage(f"searched by words alone: {words_alone}")
        steps.search(query, [hit.source for hit in hits])
        return "\n\n".join(map(_cited, hits)) or "No passage matches. Try other words, or say that you do not know."

    bases = [f"- {base.name}: {base.description}".removesuffix(": ") for base in request.knowledge]
    return Tool(spec(tools.SEARCH_KNOWLEDGE, "\n".join([_PURPOSE, *bases]), {"query": _QUERY}), search)


def _cited(hit: Hit) -> str:
    return f"[Source: {', '.join(filter(None, (hit.source.document, hit.source.section)))}]\n{hit.text}"
