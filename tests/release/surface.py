"""Lists the names that a program, a script or an operator can depend on, in whichever `repasse` runs it."""

import importlib
import inspect
import json
import pkgutil
import sys

import typer

import repasse
import repasse.client
import repasse.client.files
import repasse.v1
from repasse.cli.main import app
from repasse.console.app import create_app

Settings = inspect.getmodule(repasse.client.Client).Settings


def python_names():
    for module in (repasse.client, repasse.client.files):
        for name in module.__all__:
            yield from _with_parameters(f"{module.__name__}.{name}", getattr(module, name))
    for name, method in inspect.getmembers(repasse.client.Client, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            yield from _with_parameters(f"Client.{name}", method)
    for found in pkgutil.iter_modules(repasse.v1.__path__, "repasse.v1."):
        yield from (f"{found.name}.{name}" for name in dir(importlib.import_module(found.name)) if name[0].isupper())


def _with_parameters(name, value):
    yield name
    if inspect.isfunction(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            yield f"{name}({parameter.name} at {place})" if positional else f"{name}({parameter.name})"


def command_names(command, path="repasse"):
    yield path
    for parameter in command.params:
        yield from (f"{path} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    for name, child in getattr(command, "commands", {}).items():
        yield from command_names(child, f"{path} {name}")


def setting_names():
    schema = Settings.model_json_schema()
    for model in (schema, *schema["$defs"].values()):
        yield from (f"setting {name}" for name in model.get("properties", ()))


def console_routes():
    for route in create_app(Settings()).routes:
        yield from (f"{method} {route.path}" for method in getattr(route, "methods", ["GET"]))


def names():
    return {*python_names(), *command_names(typer.main.get_command(app)), *setting_names(), *console_routes()}


if __name__ == "__main__":
    found = sorted(names())
    files = [getattr(module, "__file__", None) for name, module in sys.modules.items() if name.startswith("repasse.")]
    print(json.dumps({"names": found, "sources": [*repasse.__path__, *repasse.v1.__path__, *filter(None, files)]}))
