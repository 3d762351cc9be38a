"""Arguments in, exit codes out."""

import atexit
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn

import typer

import rllib_novelty
from novelty_envs.documents import InputError, parse_yaml
from rllib_novelty.cli import printing
from rllib_novelty.collecting import collect_seldom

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


def _leave_without_ray(code: int) -> NoReturn:
    """Cleans up and ends the process, but does not take the interpreter apart.

    An interrupted command does not wait for Ray to shut down. Ray's threads are then still at work, and one that
    calls into a finished interpreter crashes the process.
    """
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(code)


@contextmanager
def _exit_codes(on_interrupt: str = "Interrupted.", debug: bool = False) -> Iterator[None]:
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
        if debug:  # it may be the user's own
            raise
        printing.problem(f"error: {error}")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        printing.problem(on_interrupt)
        _leave_without_ray(130)


Config = Annotated[str, typer.Argument(metavar="CONFIG_OR_PRESET", help="A YAML file, a preset or an environment.")]
Tasks = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Take only this one of the tasks.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
Grid = Annotated[list[str] | None, typer.Option(metavar="KEY=A,B", help="Run every one of these values.")]


def _changes(overrides: list[str] | None, grid: list[str] | None) -> dict[str, Any]:
    return {"overrides": _assignments("--set", overrides, "{}"), "grid": _assignments("--grid", grid, "[{}]")}


@app.callback()
def _before_any_command() -> None:
    os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")  # or a stray call after shutdown starts another Ray
    logging.getLogger("rllib_novelty").handlers = [printing.Warnings()]
    printing.outlast_readers()
    collect_seldom()


@app.command()
def train(
    config: Annotated[
        str,
        typer.Argument(metavar="CONFIG", help="A YAML file, a preset, an environment, or a stored study's folder."),
    ],
    overrides: Overrides = None,
    grid: Grid = None,
    task: Tasks = None,
    variant: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Take only this one of the variants.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="A folder or storage URI. Default: runs/NAME.")
    ] = None,
    address: Annotated[str | None, typer.Option(help="A running Ray cluster: auto, or HOST:PORT.")] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="The most trials that run at once. Default: one for each core.")
    ] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Run the Python code that a stored study holds.")
    ] = False,
    checkpoint_seconds: Annotated[float, typer.Option(help="Time between a trial's saves.")] = 60.0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the trials and what they will cost.")] = False,
    report: Annotated[bool, typer.Option(help="End by writing DIR/report, unless DIR is a URI.")] = True,
    debug: Annotated[bool, typer.Option("--debug", help="Train in this process, for a debugger.")] = False,
) -> None:
    """Train a grid of trials, resume one, or repeat a stored one."""
    with _exit_codes("Interrupted. Every trial is saved: run the same command again to resume.", debug):
        changes = _changes(overrides, grid)
        changes.update(out=out, tasks=task or (), variants=variant or (), trust_code=trust_code)
        if dry_run:
            trials = rllib_novelty.dry_run(config, **changes)
            printing.plan(trials)
            printing.cost(trials)
            return
        study = rllib_novelty.train(
            config, address=address, checkpoint_seconds=checkpoint_seconds, jobs=jobs, debug=debug, **changes
        )
        printing.study(study)
        if report and "://" not in study.out:
            print(f"Report:      {rllib_novelty.report(study.out)}")


@app.command("report")
def write_report(
    folders: Annotated[
        list[str], typer.Argument(metavar="DIR...", help="Folders or URIs with runs in or below them.")
    ],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Default: DIR/report for one folder, ./report for several.")
    ] = None,
    compare: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Draw a curve for each value of this setting.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A name for each folder's curves, in their order.")
    ] = None,
    band: Annotated[str, typer.Option(help="Around a mean: se, sd, ci, range or none.")] = "se",
    smooth: Annotated[int, typer.Option(metavar="N", help="Average each curve over N of its points.")] = 1,
    width: Annotated[float, typer.Option(metavar="INCHES", help="Of every figure.")] = 3.3,
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Score by the evaluation with the likeliest actions.")
    ] = False,
    tune_on: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="Choose each method's best grid setting on these seeds, and show the others."
        ),
    ] = "",
    against: Annotated[
        str | None, typer.Option(metavar="baselines", help="Add the runs that come with the package.")
    ] = None,
) -> None:
    """Write one HTML page of curves, statistics and diagnoses, with its figures and tables as files."""
    with _exit_codes():
        page = rllib_novelty.report(
            *folders,
            out=out,
            compare=compare or (),
            labels=label,
            band=band,
            smooth=smooth,
            width=width,
            greedy=greedy,
            against=against,
            tune_on=parse_yaml(f"[{tune_on}]", "--tune-on"),
        )
        print(f"Report: {page}")


@app.command()
def play(
    folder: Annotated[str, typer.Argument(metavar="RUN_DIR", help="One trial's folder.")],
    episodes: Annotated[int, typer.Option(metavar="N", help="How many to play.")] = 10,
    greedy: Annotated[bool, typer.Option("--greedy", help="Take the likeliest action, and sample none.")] = False,
    gif: Annotated[str | None, typer.Option(metavar="FILE", help="Write the first episode there.")] = None,
    seed: Annotated[int, typer.Option(help="For the actions and the environment.")] = 0,
    trust_code: Annotated[
        bool,
        typer.Option("--trust-code", help="Run the Python code of the run's environment, network and learner."),
    ] = False,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change env, env_config or adapter.")
    ] = None,
) -> None:
    """Play a trial's saved policies, without learning."""
    with _exit_codes():
        changes = _assignments("--set", overrides, "{}")
        played = rllib_novelty.play(
            folder, episodes=episodes, greedy=greedy, gif=gif, seed=seed, trust_code=trust_code, overrides=changes
        )
    printing.episodes(played, gif)


@app.command()
def export(
    folder: Annotated[str, typer.Argument(metavar="RUN_DIR", help="One trial's folder.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new or empty folder.")],
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Run the Python code of the run's network and learner.")
    ] = False,
) -> None:
    """Write each agent's policy as an ONNX file."""
    with _exit_codes():
        print("Wrote:", *rllib_novelty.export(folder, out, trust_code=trust_code), sep="\n  ")


@app.command()
def check(config: Config, overrides: Overrides = None, grid: Grid = None, task: Tasks = None) -> None:
    """Try the environment, the bonuses and the learner for a few seconds, and say what is wrong."""
    with _exit_codes():
        findings = rllib_novelty.check(config, tasks=task or (), **_changes(overrides, grid))
    printing.findings(findings)
    raise typer.Exit(any(finding.level == "problem" for finding in findings))


@app.command("list")
def list_names() -> None:
    """Show the presets, environments, schemes and estimators."""
    printing.names()
