"""What the commands share."""

import contextlib
import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

EnvId = Annotated[str, typer.Argument(metavar="[ID]", help="The env; see `gridgym list`.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="An env argument: JSON, text or @FILE. Repeat it."
    ),
]
Controllers = Annotated[
    list[str] | None,
    typer.Option(
        "--controller",
        "-c",
        metavar="NAME",
        help="A baseline, module:name or file.py:name. Repeat it. By default, every baseline.",
    ),
]


def env_arguments(settings: list[str] | None) -> dict[str, Any]:
    """Read the values of `--set`."""
    arguments = {}
    for setting in settings or ():
        name, is_pair, text = setting.partition("=")
        if not is_pair:
            raise ValueError(f"--set takes NAME=VALUE, not {setting!r}.")
        if text.startswith("@"):
            arguments[name] = _from_file(name, Path(text[1:]))
            continue
        try:
            arguments[name] = json.loads(text)
        except json.JSONDecodeError as error:
            if text.lstrip().startswith(("[", "{")):
                raise ValueError(f"The value of {name} is not valid JSON: {error}.") from error
            arguments[name] = {"True": True, "False": False, "None": None}.get(text, text)
    return arguments


def _from_file(name: str, path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}, the value of {name}, is not valid JSON: {error}.") from error


@contextlib.contextmanager
def user_session() -> Iterator[None]:
    """Report bad input and warnings in a line each, and find users' modules in their folder."""
    sys.path.append("")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: typer.echo(
                f"Warning: {message}", err=True
            )
            yield
    except (ValueError, TypeError, OSError) as error:
        # Gymnasium appends all the env's arguments to a TypeError.
        typer.echo(f"Error: {str(error).partition(' was raised from the env')[0]}", err=True)
        raise typer.Exit(1) from error
    finally:
        sys.path.remove("")
