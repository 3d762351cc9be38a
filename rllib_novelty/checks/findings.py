"""Runs every check once for each environment and estimator of an experiment."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from novelty_envs.documents import InputError
from novelty_envs.outside.task import Outside
from rllib_novelty.bonuses.estimators import build_estimator
from rllib_novelty.bonuses.schemes import SCHEMES
from rllib_novelty.checks import bonus, environment
from rllib_novelty.checks.environment import LENGTH, NUM_ENVS, Play
from rllib_novelty.config.experiment import Experiment, Source
from rllib_novelty.config.schema import TrialConfig


class Finding(NamedTuple):
    level: str  # "ok", "note" or "problem"
    subject: str
    text: str


def _tried(subject: str, trials: Mapping[str, Callable[[], None]]) -> Iterator[Finding]:
    """`trials` are named by what holds if they pass. One problem ends them, since it would fail the rest too."""
    for passed, trial in trials.items():
        try:
            trial()
        except InputError as error:
            yield Finding("problem", subject, str(error))
            return
        yield Finding("ok", subject, passed)


def _environment(config: TrialConfig, plays: list[Play]) -> Iterator[Finding]:
    task, subject = config.task(), config.identity()[0]["env"]
    facts = task.describe()

    def play() -> None:
        with contextlib.closing(task.batched(range(NUM_ENVS))) as env:
            plays.append(environment.play_at_random(env, facts, LENGTH))

    trials: dict[str, Callable[[], None]] = {
        f"{NUM_ENVS * LENGTH} random steps gave sound observations, rewards and masks": play
    }
    if isinstance(task, Outside):
        trials["observations keep to their spaces"] = partial(environment.check_bounds, task)
    if task.family != "smac":  # the game takes a seed only when it starts
        trials["a seed gives one episode, also after a reset"] = partial(environment.check_seeding, task, facts)
    yield from _tried(subject, trials)
    yield from (Finding("note", subject, text) for own in plays for text in environment.remarks(own, facts))


def _estimator(config: TrialConfig, kind: str, play: Play) -> Iterator[Finding]:
    facts = config.task().describe()
    team = [bonus.batches_of(play, facts, agent) for agent in range(facts.num_agents)]
    batches = max(team, key=lambda own: sum(steps.valid.sum() for steps in own))
    checks = {
        "its bonuses are finite, and a seed gives one result": bonus.check_seeding,
        "its state round-trips": bonus.check_state,
    }
    if kind == "episodic":
        checks["its memory is one episode's, and outlasts a batch"] = bonus.check_memory
    build = partial(build_estimator, kind, config.novelty, facts, config.seed, 0)
    subject = f"novelty.{kind}: {config.identity()[0][f'novelty.{kind}']}"
    yield from _tried(subject, {passed: partial(one, build, batches) for passed, one in checks.items()})


def check(
    config: Source, *, overrides: Mapping[str, Any] | None = None, grid: Mapping[str, Sequence[Any]] | None = None
) -> list[Finding]:
    """Step the environments and the bonuses of `config`, without Ray. Raises `InputError` where `train` would."""
    findings: list[Finding] = []
    plays: dict[str, list[Play]] = {}
    seen = set()
    for trial in Experiment(config, overrides, grid).trials:
        if (env := trial.identity()[1]["env"]) not in plays:
            findings += _environment(trial, plays.setdefault(env, []))
        for kind in SCHEMES[trial.scheme].factors if plays[env] else ():
            if (key := (env, kind, getattr(trial.novelty, kind), trial.novelty.window)) not in seen:
                seen.add(key)
                findings += _estimator(trial, kind, plays[env][0])
    return findings
