"""`repasse test`: plays scenarios through the real engine, or writes one from a real conversation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ...client.files import dump_file
from ...runtime.auth import workspace_of
from ...runtime.settings import SCRIPTED
from ...runtime.times import seconds_in
from ...team.agents import subtree
from ..local import client_settings, connect
from ..options import Model, duration_of, share_of
from ..running import for_each, interrupt_on_sigterm, on_event_loop
from ..scenarios.engine import Engine, engine_for
from ..scenarios.fetching import MAX_MESSAGES, fetch
from ..scenarios.from_flag import scenario_of_flag
from ..scenarios.playing import play
from ..scenarios.reading import Case, files_in, read_case
from ..scenarios.recording import scenario_of
from ..scenarios.report import Result, junit, show
from ..source import Source
from ..terminal import count, note, print_data, say

app = typer.Typer(add_completion=False)

_LONGEST_JUDGING_SECONDS = 300


@app.command()
@on_event_loop
async def run_scenarios(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A workspace file. Required, unless a scenario is being printed."),
    ] = None,
    scenarios: Annotated[
        list[Path] | None, typer.Argument(metavar="SCENARIOS...", help="Scenarios' files, or folders of them.")
    ] = None,
    model: Model = None,
    judge_model: Annotated[
        str | None,
        typer.Option(metavar="PROVIDER/MODEL", help="The model that judges, in place of every `judge_model`."),
    ] = None,
    judge_timeout: Annotated[str, typer.Option(metavar="SPAN", help="How long the judge has for a verdict.")] = "60s",
    repeat: Annotated[
        int, typer.Option(min=1, max=1_000, help="Play each scenario so many times, each with a new contact.")
    ] = 1,
    min_pass_rate: Annotated[
        float, typer.Option(parser=share_of, metavar="SHARE", help="The share of a scenario's runs that must pass.")
    ] = "100%",  # type: ignore[assignment]
    concurrency: Annotated[int, typer.Option(min=1, max=32, help="Runs played at once.")] = 4,
    junit_file: Annotated[
        Path | None,
        typer.Option("--junit", metavar="PATH", help="Also write JUnit XML, with a test case for each scenario."),
    ] = None,
    from_conversation: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Print a conversation on your server as a scenario, and exit. It needs a builder's or an owner's key.",
        ),
    ] = None,
    from_flag: Annotated[
        str | None, typer.Option(metavar="ID", help="The same for a flag's conversation, up to the flagged turn.")
    ] = None,
    workspace: Annotated[
        str,
        typer.Option(
            show_default=False, help="Where to look for that conversation or flag. Default: wherever the key reaches."
        ),
    ] = "",
) -> None:
    """Play scenarios against a file's team, and check what it says and does.

    It uses a temporary server, so nothing is stored. It exits 1 if a scenario passes too seldom, or if a run has an
    error: a turn failed, a call had no stand-in, or the judge gave no verdict. No pass rate excuses an error.
    """
    if from_conversation is not None or from_flag is not None:
        if file is not None or junit_file or model or None not in (from_conversation, from_flag):
            option = "--from-conversation" if from_flag is None else "--from-flag"
            raise typer.BadParameter("prints a scenario, and takes only --workspace", param_hint=option)
        await _print_scenario((from_conversation or from_flag or "").strip(), workspace, is_flag=from_flag is not None)
        return
    if file is None or not scenarios or workspace:
        raise typer.BadParameter(
            "give FILE and SCENARIOS, or else --from-conversation ID or --from-flag ID and, if you like, --workspace"
        )
    if not 0 < (judge_seconds := seconds_in(duration_of("--judge-timeout", judge_timeout))) <= _LONGEST_JUDGING_SECONDS:
        raise typer.BadParameter("must be more than nothing, and at most 5m", param_hint="--judge-timeout")
    if not min_pass_rate:
        raise typer.BadParameter("must be more than 0, or nothing could fail", param_hint="--min-pass-rate")
    source = Source(file, model)
    source.check()
    results = [Result(case, min_pass_rate) for case in _read(source, scenarios, judge_model)]
    if junit_file:
        # Shows a wrong path before any call is paid for, and keeps an older report from passing for this run's.
        _write(junit_file, b"")
    interrupt_on_sigterm()
    async with engine_for(source, [result.case for result in results], judge_seconds) as engine:
        await _play_all(engine, results, repeat, concurrency)
    show(results)
    if any(agent.model.startswith(f"{SCRIPTED}/") for root in source.file.agents for agent in subtree(root)):
        say(("The model is scripted, so no instruction was put to the test. Add --model for a real one.", "yellow"))
    if junit_file:
        _write(junit_file, junit(source.file.workspace, results))
    if any(result.status != "passed" for result in results):
        raise typer.Exit(1)


def _read(source: Source, paths: Sequence[Path], judge_model: str | None) -> list[Case]:
    cases, faults = [], 0
    for path in files_in(paths, source.path):
        if isinstance(found := read_case(path, source.file, judge_model), Case):
            cases.append(found)
            continue
        faults += len(found)
        for line, fault in found:
            note((f"{path}:{line}: ", "bold"), (f"{fault.field}: " if fault.field else "", "red"), fault.message)
    if faults:
        note(f"{count(faults, 'fault')}. Nothing was played.")
        raise typer.Exit(1)
    return cases


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


async def _play_all(engine: Engine, results: Sequence[Result], repeat: int, at_once: int) -> None:
    async def play_once(result: Result) -> None:
        result.runs.append(await play(engine, result.case))

    await for_each("Playing", [result for result in results for _ in range(repeat)], play_once, at_once)


async def _print_scenario(id_: str, workspace: str, *, is_flag: bool) -> None:
    if not workspace and (key := client_settings().api_key):
        workspace = workspace_of(key.get_secret_value().strip())
    async with connect() as client:
        if is_flag:
            scenario, past = await scenario_of_flag(client, id_, workspace)
        else:
            scenario = scenario_of(past := await fetch(client, id_, workspace))
    print_data(dump_file(scenario))
    if not past.whole:
        note((f"Only the last {MAX_MESSAGES} messages are in it.", "yellow"))
    expects = "Check its last `expect`" if is_flag else "It expects what happened: change that to what should have"
    note(f"{expects}. It holds the contact's words and data.")
