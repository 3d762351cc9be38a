"""Arguments in, exit codes out."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

import rllib_novelty
from novelty_envs.documents import InputError, parse_yaml
from rllib_novelty.cli import printing

app = typer.Typer(
    help="Find out which novelty bonus makes a team of independent learners coordinate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _assignments(flag: str, texts: list[str] | None, template: str) -> dict[str, Any]:
    """Values are read as YAML, as they would be in a file."""
    settings = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"{flag} {text}: expected key=value")
        if key in settings:
            raise InputError(f"{key}: given twice")
        settings[key] = parse_yaml(value if value.startswith("[") else template.format(value), f"{flag} {key}")
    return settings


@contextmanager
def _exit_codes() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        printing.problem(f"error: {error}")
        raise typer.Exit(2) from None
    except rllib_novelty.TrainingError as error:
        printing.study(error.study)
        printing.problem(f"error: {error}")
        raise typer.Exit(1) from None
    except OSError as error:
        printing.problem(f"error: {error}")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        printing.problem("Interrupted. Every trial is saved: run the same command again to go on.")
        raise typer.Exit(130) from None


@app.command()
def train(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG_OR_PRESET", help="A YAML file, a preset or an environment.")
    ],
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Run every one of these values.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="A folder or storage URI. Default: runs/NAME.")
    ] = None,
    address: Annotated[str | None, typer.Option(help="A running Ray cluster: auto, or HOST:PORT.")] = None,
    checkpoint_seconds: Annotated[float, typer.Option(help="Time between a trial's saves.")] = 60.0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the trials, and start nothing.")] = False,
) -> None:
    """Train a grid of trials, or go on with one."""
    os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")  # or a stray call after shutdown starts another Ray
    logging.getLogger("rllib_novelty").addHandler(printing.Warnings())
    with _exit_codes():
        changes: dict[str, Any] = {
            "overrides": _assignments("--set", overrides, "{}"),
            "grid": _assignments("--grid", grid, "[{}]"),
            "out": out,
        }
        if dry_run:
            printing.plan(rllib_novelty.dry_run(config, **changes))
        else:
            printing.study(
                rllib_novelty.train(config, address=address, checkpoint_seconds=checkpoint_seconds, **changes)
            )


@app.command("list")
def list_names() -> None:
    """Show the presets, environments, schemes and estimators."""
    printing.names()
