"""The entry point: finds the command, and turns errors meant for the user into one line."""

import gc
import logging
import os
import sys
from argparse import ArgumentParser
from functools import wraps
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperCommand

from ..core import registry
from ..core.errors import EvowalkError, InputError
from .terminal import fall_back_to_ascii, from_start, interrupt_on_signals, remember_start_folder

# Each command's function, in this package. Only the one that runs is imported.
_COMMANDS = {
    "search": "search:search",
    "replay": "replay:replay",
    "record": "record:record",
    "analyze": "analyze:analyze",
    "study": "study:study",
    "plot": "plot:plot",
    "compare": "compare:compare",
    "reproduce": "reproduce:reproduce",
    "ui": "ui:ui",
    "serve": "serve:serve",
    "submit": "remote:submit",
    "get": "remote:get",
    "list": "remote:list_jobs",
    "watch": "remote:watch",
    "cancel": "remote:cancel",
    "resume": "remote:resume",
    "delete": "remote:delete",
    "work": "work:work",
}
# At Python's 700, the collector walks the libraries again and again while they load.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_TAKE_FIELDS = ("search", "submit")
_IMPORT_HELP = (
    "--import MODULE",
    "Import your own tasks and algorithms from a module or .py file. Repeatable.",
)


class _Command(TyperCommand):
    """Shows its options in groups, the common ones first."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                groups.setdefault(getattr(parameter, "rich_help_panel", None) or usual, []).append(record)
        groups["Options"].insert(-1, _IMPORT_HELP)
        if self.name in _TAKE_FIELDS:
            for title, records in import_module(".spec_options", __package__).option_help().items():
                groups[title] = records + groups.get(title, [])
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _with_paths_from_start(command: Any) -> Any:
    """A module of --import runs before the command does, and may change folder."""

    @wraps(command)
    def run(**given: Any) -> Any:
        paths = {name: from_start(value) for name, value in given.items() if isinstance(value, Path)}
        return command(**given | paths)

    return run


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"evowalk {version('evowalk')}")
        raise typer.Exit


def _about(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show it and exit."
    ),
) -> None:
    """Evolve walkers and oscillators, here or on a server."""


def main() -> None:
    """Run the command line. Exits with 2 for bad input, 1 for another failure and 130 when interrupted."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    fall_back_to_ascii()
    remember_start_folder()
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Our own messages say the same more plainly.
    # Every command takes this option, and the modules are needed before any spec is read.
    imports = ArgumentParser("evowalk", add_help=False, allow_abbrev=False)
    imports.add_argument("--import", action="append", default=[], dest="modules", metavar="MODULE")
    given, arguments = imports.parse_known_args()
    app = typer.Typer(
        callback=_about,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [arguments[0]] if arguments and arguments[0] in _COMMANDS else _COMMANDS:
        settings = {"ignore_unknown_options": name in _TAKE_FIELDS}
        command = resolve_name(f"{__package__}.{_COMMANDS[name]}")
        app.command(name, cls=_Command, context_settings=settings)(_with_paths_from_start(command))
    gc.freeze()  # What is loaded by now lasts to the end, so no collection need look at it again.
    notices = logging.getLogger("evowalk")
    notices.setLevel(logging.INFO)
    notices.addHandler(logging.StreamHandler())
    if arguments[:1] != ["serve"]:
        interrupt_on_signals()
    try:
        for module in given.modules:
            if (file := Path(module)).suffix == ".py":
                registry.imported(file.stem, file.parent)
            else:
                registry.imported(module, Path())
        app(arguments)
    except Exception as failure:
        if not isinstance(error := registry.as_task_error(failure), EvowalkError):
            raise
        typer.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
