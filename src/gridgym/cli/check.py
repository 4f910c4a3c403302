"""`gridgym check`."""

from pathlib import Path
from typing import Annotated

import typer

from gridgym.cli.common import Settings, env_arguments, user_session


def check(
    path: Annotated[
        str, typer.Argument(metavar="FEEDER.dss|CASE.raw", help="A master file, or a PSS/E case.")
    ],
    dyr: Annotated[
        str | None, typer.Argument(metavar="[CASE.dyr]", help="By default, the one beside it.")
    ] = None,
    settings: Settings = None,
) -> None:
    """Load a feeder or a PSS/E case, and say what it holds and how it will run."""
    with user_session():
        arguments = env_arguments(settings)
        dyr = dyr or arguments.pop("dyr", None)
        if dyr or Path(path).suffix.lower() in (".raw", ".dyr", ".sav"):
            from gridgym.evaluation.case_inspection import inspect_case

            findings = inspect_case(*_raw_and_dyr(path, dyr), **arguments)
        else:
            from gridgym.evaluation.inspection import inspect_feeder

            findings = inspect_feeder(path, **arguments)
        for title, finding in findings:
            typer.echo(f"{title:<11}{finding}")


def _raw_and_dyr(first: str, second: str | None) -> tuple[str, str]:
    """Put a case's files in order. One that is left out lies beside the other, under its name."""
    path = Path(first)
    is_dyr = path.suffix.lower() == ".dyr"
    suffix = ".raw" if is_dyr else ".dyr"
    second = second or str(path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix))
    return (second, first) if is_dyr else (first, second)
