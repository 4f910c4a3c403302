"""`gridgym plot`."""

from pathlib import Path
from typing import Annotated

import typer

from gridgym.cli.common import Controllers, EnvId, Settings, env_arguments, user_session
from gridgym.envs.registration import DEFAULT_ENV

_FILE_TYPES = (".png", ".pdf", ".svg", ".jpg", ".tif")


def plot(
    env_id: EnvId = DEFAULT_ENV,
    controllers: Controllers = None,
    seed: Annotated[int, typer.Option(help="Which episode: the seed of reset.")] = 0,
    settings: Settings = None,
    pins: Annotated[
        list[str] | None,
        typer.Option("--pin", metavar="NAME=VALUE", help="Fix a parameter, such as fault_bus."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .png, .pdf or .svg file. By default, ID.png."),
    ] = None,
    dpi: Annotated[int, typer.Option(min=30, max=1200, help="The resolution of a PNG.")] = 150,
) -> None:
    """Draw one episode, with controllers side by side: a day's voltages, or a fault's swings."""
    from gridgym.core import validation
    from gridgym.evaluation.rollout import full_id
    from gridgym.plotting import plot_episode

    with user_session():
        output = output or Path(f"{full_id(env_id).rpartition('/')[2]}.png")
        validation.choice("file type", output.suffix.lower(), _FILE_TYPES)
        if not output.parent.is_dir():
            raise ValueError(f"There is no folder {output.parent} to write {output.name} into.")
        if malformed := [pin for pin in pins or () if "=" not in pin]:
            raise ValueError(f"--pin takes NAME=VALUE, not {malformed[0]!r}.")
        options = {"parameters": env_arguments(pins)}
        figure = plot_episode(controllers, env_id, seed, options=options, **env_arguments(settings))
        figure.savefig(output, dpi=dpi)
    typer.echo(f"Wrote {output}")
