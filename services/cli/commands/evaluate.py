"""`repasse eval`: routing accuracy on labelled messages."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from repasse.v1.router_pb2 import RouteRequest, RouteResponse

from ...client import Client, InvalidArgument
from ...team.stages import funnel_named, stage_names
from ..cases import Case, read_cases
from ..failures import CommandError
from ..hosting import any_server
from ..options import AgentId, AsJson, File, Model, share_of
from ..running import for_each, on_event_loop
from ..scores import Scores, score
from ..source import Source
from ..terminal import Part, complain, count, note, print_json, say, shortened, show_table

app = typer.Typer(add_completion=False)


@app.command()
@on_event_loop
async def evaluate(
    file: File,
    cases_file: Annotated[Path, typer.Argument(metavar="CASES", help="Labelled messages, in CSV or JSON Lines.")],
    min_accuracy: Annotated[
        float | None,
        typer.Option(
            parser=share_of, metavar="SHARE", help="Exit 1 if the accuracy is below this, such as `0.9` or `90%`."
        ),
    ] = None,
    agent_id: AgentId = "",
    model: Model = None,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Cases routed at once.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Measure how well a file routes labelled messages.

    It prints the accuracy, a confusion table, the misses, and calls and tokens per decision. Nothing is stored, no
    outside tool runs, and the file need not be published. It uses a temporary server, unless an address is set. Every
    faulty case is reported with its line before any model is called.

    The cases have these columns, in whose names case and accents do not matter, as in agents' and stages':

    - `message` (or `mensagem`, `text`, `texto`): what the contact wrote. Required.
    - `expected` (or `esperado`, `agent`, `agente`, `label`, `rótulo`): the agent that should answer, by its name, or
      `PARENT/NAME` where two share one. Required.
    - `stage` (or `etapa`): the deal's stage. Default: the funnel's first.
    - `history` (or `histórico`): up to 499 earlier messages, one on each line of the cell, as `contact: TEXT` (or
      `contato:`) or `AGENT'S NAME: TEXT`.

    A CSV may be separated by commas, semicolons, tabs or `|`, and may have title rows, empty rows and other columns. It
    may be UTF-8, UTF-16 or Windows-1252. JSON Lines has the same keys, and `history` may be a list.
    """
    source = Source(file, model)
    source.check()
    root = source.root(agent_id)
    found = read_cases(cases_file, root, stage_names(funnel_named(source.file, root.funnel)))
    for line, fault in found.faults:
        note((f"{cases_file}:{line}: ", "bold"), fault)
    if found.faults:
        raise typer.Exit(1)
    if found.ignored:
        note((f"{cases_file}: ignoring the columns {', '.join(sorted(found.ignored))}", "yellow"))
    async with any_server() as client:
        await source.check_with(client)
        request = RouteRequest(workspace=source.file.workspace, agent_id=root.id, file=source.file)
        decisions = await _route_all(client, request, found.cases, concurrency)
    scores = score(list(zip(found.cases, decisions, strict=True)), root.name)
    if as_json:
        print_json(asdict(scores))
    else:
        _show(scores)
    if min_accuracy is not None and scores.accuracy < min_accuracy:
        complain(f"Accuracy is below {min_accuracy:.1%}.")
        raise typer.Exit(1)


async def _route_all(client: Client, team: RouteRequest, cases: Sequence[Case], at_once: int) -> list[RouteResponse]:
    async def route(case: Case) -> RouteResponse:
        request = RouteRequest(messages=case.messages, stage=case.stage)
        request.MergeFrom(team)
        try:
            return await client.router.Route(request)
        except InvalidArgument as error:
            raise CommandError(f"the case on line {case.line} was refused: {error.message}") from None

    return await for_each("Routing", cases, route, at_once)


def _show(scores: Scores) -> None:
    say((f"Accuracy: {scores.accuracy:.1%}", "bold"), f" ({scores.correct:,} of {scores.cases:,})")
    say("Decided by: ", ", ".join(f"{reason} {times:,}" for reason, times in scores.reasons.items()))
    say(
        f"Per decision: {scores.model_calls_per_decision:.2f} model calls, "
        f"{scores.input_tokens_per_decision:,.0f} tokens in, {scores.output_tokens_per_decision:,.0f} out\n"
    )
    _show_confusion(scores.confusion)
    if scores.misses:
        say()
        rows = [(str(m.line), shortened(m.message, 120), m.expected, f"{m.chosen} ({m.reason})") for m in scores.misses]
        show_table(("Line", "Missed", "Expected", "Chosen"), rows)
    if errors := scores.model_errors:
        failed = count(sum(errors.values()), "model call")
        say("\n", (f"{failed} failed, which distorts these figures. Most often: {next(iter(errors))}", "red"))
    if scores.scripted:
        say("\n", ("The model is scripted, so this measures the script. Add --model for a real one.", "yellow"))


def _show_confusion(confusion: dict[str, dict[str, int]]) -> None:
    """Columns go by the rows' numbers, so that long names fit."""
    agents = list(dict.fromkeys([*confusion, *(agent for chosen in confusion.values() for agent in chosen)]))

    def cell(expected: str, chosen: str) -> Part:
        times = confusion.get(expected, {}).get(chosen)
        return (str(times), "green" if expected == chosen else "red") if times else ("·", "dim")

    rows = [(f"{n} {agent}", *(cell(agent, chosen) for chosen in agents)) for n, agent in enumerate(agents, 1)]
    show_table(("Expected ↓  Chosen →", *(str(n) for n in range(1, len(agents) + 1))), rows)
