"""`repasse chat`: the playground in a terminal."""

import asyncio
import secrets
import sys
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from repasse.v1.router_pb2 import Sender
from repasse.v1.turn_pb2 import TURN_STATUS_FAILED

from ...client import Client
from ..failures import CommandError
from ..hosting import temporary_services
from ..local import check_ready, connect
from ..options import AgentId, Model, assignments_in
from ..running import on_event_loop
from ..source import Source
from ..terminal import note, out, say, shortened, styled
from ..transcript import play_turn

app = typer.Typer(add_completion=False)


@app.command()
@on_event_loop
async def chat(
    target: Annotated[
        str,
        typer.Argument(
            metavar="WORKSPACE|FILE", help="A workspace on your server, or a file to try on a temporary one."
        ),
    ],
    messages: Annotated[
        list[str] | None, typer.Option("--message", "-m", metavar="TEXT", help="Send this and exit. May be repeated.")
    ] = None,
    agent_id: AgentId = "",
    contact: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Who writes. Default: a new contact.")] = None,
    name: Annotated[str, typer.Option(show_default=False, help="The contact's name.")] = "",
    channel: Annotated[str, typer.Option(help="The conversation's channel.")] = "terminal",
    job: Annotated[bool, typer.Option("--job", help="One-off jobs, with no contact. Piped input is one job.")] = False,
    variables: Annotated[
        list[str] | None,
        typer.Option("--var", metavar="NAME=VALUE", help="Override one of the root's variables. May be repeated."),
    ] = None,
    model: Model = None,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            "-v",
            help="Also show each model call with its exact prompt, and tools' results and outputs whole.",
        ),
    ] = False,
) -> None:
    """Talk to a team, and see who replies and why.

    With no `-m`, it reads a message from each line, typed or piped. With `-m` or a pipe, it exits 1 if a turn failed.

    A chat with a workspace is real: it creates a contact and a deal there. `--model` goes only with a file.

        repasse chat examples/serafim.yaml -m "Fui demitida."
    """
    if job and (contact or name):
        raise CommandError("a job has no contact; leave out --job, or --contact and --name")
    sender = None if job else Sender(address=contact or f"terminal-{secrets.token_hex(4)}", name=name)
    overrides = assignments_in("--var", variables)
    typing = not messages and sys.stdin.isatty()
    failed = False
    async with AsyncExitStack() as stack:
        client, workspace = await _open(stack, target, model)
        if typing:
            note((f"Talking to {workspace}{f' as {sender.address}' if sender else ''}. Ctrl-D ends.", "dim"))
        async for text in _texts(messages, typing=typing, whole=job):
            if not typing:
                say(("> ", "bold"), shortened(text, 100) if job else text)
            turn = await play_turn(
                client,
                workspace,
                text,
                verbose=verbose,
                agent_id=agent_id,
                contact=sender,
                channel=channel,
                variables=overrides,
                show_prompts=verbose,
            )
            failed |= turn.status == TURN_STATUS_FAILED
    if failed and not typing:
        raise typer.Exit(1)


async def _open(stack: AsyncExitStack, target: str, model: str | None) -> tuple[Client, str]:
    # No workspace's name has a dot or a slash.
    if "." in target or "/" in target:
        source = Source(Path(target), model)
        source.check()
        settings = await stack.enter_async_context(temporary_services())
        client = await stack.enter_async_context(Client(settings=settings))
        # No connection is served here, so none needs its secrets.
        source.warn([one for one in (await source.publish(client)).warnings if not one.field.startswith("connections")])
        return client, source.file.workspace
    if model:
        raise CommandError("--model goes with a file; for a workspace, use `repasse apply FILE --model ...`")
    client = await stack.enter_async_context(connect())
    await check_ready(client, target)
    return client, target


async def _texts(messages: list[str] | None, *, typing: bool, whole: bool) -> AsyncIterator[str]:
    if messages:
        for message in messages:
            yield message
        return
    # A file of its own, because Python cannot exit while a thread is reading `sys.stdin`.
    stdin = open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False)  # noqa: ASYNC230, SIM115
    if whole and not typing:
        yield await _in_background(stdin.read)
        return
    while True:
        if typing:
            out.print(styled(("> ", "bold")), end="")
        if not (line := await _in_background(stdin.readline)):
            break
        if line.strip():
            yield line.strip()
    if typing:
        say()


def _in_background(read: Callable[[], str]) -> asyncio.Future[str]:
    """As `asyncio.to_thread`, but Ctrl-C does not have to wait for the read to end."""
    result: Future[str] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(read())
        except (OSError, UnicodeError) as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(result)
