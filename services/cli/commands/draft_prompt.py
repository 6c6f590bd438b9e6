"""`repasse draft-prompt`: has a model write an agent's instruction."""

from typing import Annotated

import typer

from repasse.v1.router_pb2 import DraftInstructionRequest
from repasse.v1.workspace_pb2 import Agent

from ...runtime.settings import SCRIPTED
from ..failures import CommandError
from ..hosting import any_server
from ..names import agent_paths, is_named
from ..options import AgentId, File
from ..running import on_event_loop
from ..source import Source
from ..terminal import say

app = typer.Typer(add_completion=False)


@app.command()
@on_event_loop
async def draft_prompt(
    file: File,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The agent's name, or PARENT/NAME. Default: the root.")
    ] = None,
    agent_id: AgentId = "",
    guidance: Annotated[str, typer.Option(show_default=False, help="What the instruction should cover.")] = "",
    model: Annotated[
        str,
        typer.Option(
            metavar="PROVIDER/MODEL", show_default=False, help="The model that writes. Default: the agent's own."
        ),
    ] = "",
) -> None:
    """Print an instruction for an agent, drafted from its name, role and place in the team.

    It uses a temporary server, unless an address is set.
    """
    source = Source(file)
    source.check_shape()
    root = source.root(agent_id)
    path = _path_to(root, name)[1:] if name else ()
    if not model and _model_of(root, path).startswith(f"{SCRIPTED}/"):
        raise CommandError("this agent's model is scripted, and a script cannot write; add --model PROVIDER/MODEL")
    request = DraftInstructionRequest(
        workspace=source.file.workspace,
        file=source.file,
        agent_id=root.id,
        sub_agents=path,
        guidance=guidance,
        model=model,
    )
    async with any_server() as client:
        say((await client.router.DraftInstruction(request)).instruction)


def _path_to(root: Agent, name: str) -> tuple[str, ...]:
    paths = list(agent_paths(root))
    found = [path for path in paths if is_named(path, name)]
    if len(found) != 1:
        problem = f"several agents are called {name!r}" if found else f"no agent is called {name!r}"
        raise CommandError(f"{problem}; choose one of: {', '.join('/'.join(path) for path in found or paths)}")
    return found[0]


def _model_of(agent: Agent, path: tuple[str, ...]) -> str:
    model = agent.model
    for name in path:
        agent = next(child for child in agent.sub_agents if child.name == name)
        model = agent.model or model
    return model
