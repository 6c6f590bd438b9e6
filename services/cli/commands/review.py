"""`repasse review`: the team as a tree, in plain words."""

from enum import StrEnum
from typing import Annotated

import typer
from rich.text import Text
from rich.tree import Tree

from repasse.v1.config_pb2 import AgentReview, ReviewFileRequest

from ...config.rules.review import review as review_file
from ...translation import _, ngettext, number, spoken
from ..local import connect
from ..options import File
from ..running import on_event_loop
from ..source import Source
from ..terminal import out, styled

app = typer.Typer(add_completion=False)


class Language(StrEnum):
    ENGLISH = "en"
    PORTUGUESE = "pt-BR"


@app.command()
def review(
    file: File,
    language: Annotated[
        Language, typer.Option(case_sensitive=False, help="The language of the summaries.")
    ] = Language.ENGLISH,
    live: Annotated[
        bool, typer.Option("--live", help="Ask your server too, which warns of deals in stages that the file lacks.")
    ] = False,
) -> None:
    """Describe how a file's agents work, and what a message costs in model calls.

    It draws each team as a tree, with each agent's least and most model calls for one message. It needs no server.

    The least counts one whole round of a loop that may exit. The most counts every correction, attempt, round, fallback
    and wrong guess, and each task once, up to `max_model_calls`. Neither counts the further calls that follow a tool
    call, a failed check or a provider's overload.
    """
    source = Source(file)
    warnings = source.check()
    for root in spoken(language.value, review_file, source.file):
        out.print(spoken(language.value, _tree, root))
    if live:
        _ask_server(source)
    else:
        source.warn(warnings)


@on_event_loop
async def _ask_server(source: Source) -> None:
    async with connect() as client:
        found = await client.config.ReviewFile(ReviewFileRequest(workspace=source.file.workspace, file=source.file))
    source.refuse(found.faults)
    source.warn(found.warnings)


def _tree(agent: AgentReview) -> Tree:
    tree = Tree(_label(agent), guide_style="dim")
    tree.children = [_tree(child) for child in agent.sub_agents]
    return tree


def _label(agent: AgentReview) -> Text:
    least, most = agent.least_model_calls, agent.most_model_calls
    calls = ngettext("%(num)s model call", "%(num)s model calls", most)
    if least != most:
        calls = _("%(least)s to %(calls)s", least=number(least), calls=calls)
    facts = " · ".join(filter(None, (agent.model, calls)))
    return styled((agent.name, "bold"), (f"  {facts}", "dim"), f"\n{agent.summary}")
