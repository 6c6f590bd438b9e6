"""The `repasse` command. Each subcommand is a module with an `app`, imported only when it is asked for."""

import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Final

import typer
from typer.core import TyperGroup

from .failures import explained
from .terminal import use_utf8

# The help texts are also docs/reference/cli.md.
_MARKUP: Final = "markdown"
_MODULES = {
    "demo": "demo",
    "serve": "serve",
    "validate": "validate",
    "review": "review",
    "apply": "apply",
    "chat": "chat",
    "console": "console",
    "test": "testing",
    "eval": "evaluate",
    "search": "search",
    "flags": "flags",
    "replay": "replay",
    "load": "load",
    "draft-prompt": "draft_prompt",
    "versions": "versions",
    "rollback": "rollback",
    "workspaces": "workspaces",
    "usage": "usage",
    "keys": "keys",
    "secrets": "secrets",
    "connections": "connections",
    "events": "events",
    "webhooks": "webhooks",
    "contact": "contact",
    "deals": "deals",
    "campaign": "campaign",
    "report": "report",
    "backup": "backup",
    "restore": "restore",
    "migrate": "migrate",
}


class _Commands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        module = importlib.import_module(f".commands.{_MODULES[name]}", __package__)
        module.app.rich_markup_mode = _MARKUP
        command = typer.main.get_command(module.app)
        command.name = name
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


class _Group(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "commands": _Commands()})

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_MODULES)

    def main(self, args: Any = None, *rest: Any, **options: Any) -> Any:
        # Under an ASCII locale, Python garbles the accents of arguments and files' names, unless in UTF-8 mode.
        if args is None and sys.getfilesystemencoding() == "ascii":
            program = f"from {__name__} import app; app(prog_name='repasse')"
            command = [sys.executable, "-P", "-X", "utf8", "-c", program, *sys.argv[1:]]
            os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})
        return super().main(args, *rest, **options)

    def invoke(self, ctx: Any) -> Any:
        # gRPC's core would remark on each connection that a peer closes, in lines that are not the log's.
        os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
        use_utf8()
        with explained():
            return super().invoke(ctx)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"repasse {version('repasse')}")
        raise typer.Exit


app = typer.Typer(cls=_Group, name="repasse", no_args_is_help=True, add_completion=False, rich_markup_mode=_MARKUP)


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A team of LLM agents answers a business's contacts. Start with `repasse demo`.

    Most commands call your server. A local `repasse serve` that made its own key is found from any folder, and that key
    is sent to no other address. For any other server, set `REPASSE_ADDRESS`, and `REPASSE_API_KEY` or else
    `REPASSE_ADMIN_KEY`.

    Some commands start a temporary server, in a folder that is then deleted. It takes the settings for models and tools
    from the environment, and never touches your database.

    Results go to standard output, and faults to standard error. The exit status is 1 for a fault and 2 for a wrong
    option.
    """
