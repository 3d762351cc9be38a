"""Runs every check once for each environment and estimator of an experiment."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from novelty_envs.outside.task import Outside
from novelty_envs.user_code import is_reference, portable
from rllib_novelty.bonuses.building import build_estimator, build_team_bonus
from rllib_novelty.bonuses.steps import Estimator
from rllib_novelty.checks import bonus, environment, learner, team
from rllib_novelty.checks.environment import LENGTH, NUM_ENVS, Play
from rllib_novelty.config.identity import shown
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.networks.building import build_network
from rllib_novelty.networks.inputs import InputLayout
from rllib_novelty.planning.experiment import Experiment
from rllib_novelty.planning.paths import Source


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
    task, subject = config.task(), shown("env", config.env)
    facts, notes = task.describe(), list[str]()

    def play() -> None:
        with seeded_globals(0), contextlib.closing(task.batched(range(NUM_ENVS))) as env:
            plays.append(environment.play_at_random(env, facts, LENGTH))
            notes.extend([*sorted(env.warnings), *environment.notes(plays[0], facts, env.judged)])

    trials: dict[str, Callable[[], None]] = {
        f"{NUM_ENVS * LENGTH} random steps gave sound observations and rewards": play
    }
    if task.family == "outside" and isinstance(task, Outside):
        trials["observations keep to their spaces"] = partial(environment.check_bounds, task)
    if not config.family.process_needs:  # a game takes a seed only when it starts
        trials["a seed gives one episode, also after a reset"] = partial(
            environment.check_seeding, task, facts, notes
        )
    yield from _tried(subject, trials)
    yield from (Finding("note", subject, text) for text in notes)


def _estimator(config: TrialConfig, kind: str, play: Play) -> Iterator[Finding]:
    facts = config.task().describe()
    batches = bonus.batches_of(play, facts, config)
    checks = {
        "its bonuses are finite, and a seed gives one result": bonus.check_seeding,
        "its state round-trips": bonus.check_state,
    }
    if kind == "episodic":
        checks["its memory is one episode's, and outlasts a batch"] = bonus.check_memory

    def build() -> Estimator:
        with seeded_globals(0):  # as in a trial
            return build_estimator(kind, config, facts, 0)

    subject = f"novelty.{kind}: {portable(config.estimators[kind])}"
    yield from _tried(subject, {passed: partial(one, build, batches) for passed, one in checks.items()})


def _team_bonus(config: TrialConfig) -> Iterator[Finding]:
    def build() -> Any:
        with seeded_globals(0):
            return build_team_bonus(config, config.task().describe())

    batches = functools.cache(partial(team.team_batches, config))
    trials = {
        "its bonuses are finite, and a seed gives one result": lambda: bonus.check_seeding(build, batches()),
        "its state round-trips": lambda: bonus.check_state(build, batches()),
    }
    yield from _tried(f"novelty.team: {portable(config.novelty.team)}", trials)


def _extra_loss(config: TrialConfig) -> Iterator[Finding]:
    trials = {"it gives one number, with a finite gradient": partial(learner.check_seeding, config)}
    yield from _tried(f"ppo.extra_loss: {portable(config.ppo.extra_loss)}", trials)


def _learner(config: TrialConfig, key: str) -> Iterator[Finding]:
    """`key` names the learner, or its mixer."""
    trials = {
        "it trains to finite weights, and a seed gives one result": partial(learner.check_seeding, config),
        "its state round-trips": partial(learner.check_state, config),
    }
    yield from _tried(f"{key}: {portable(config.settings()[key])}", trials)


def _whole_bonus(config: TrialConfig, play: Play) -> Iterator[Finding]:
    subject = f"scheme: {portable(config.scheme)}, sharing: {portable(config.sharing)}"
    try:
        if note := bonus.scale_note(config, config.task().describe(), play):
            yield Finding("note", subject, note)
    except InputError as error:
        yield Finding("problem", subject, str(error))


def _network(config: TrialConfig) -> Iterator[Finding]:
    facts = config.task().describe()

    def build() -> None:
        for outputs, sees_team in ((facts.num_actions, False), (1, config.ppo.critic == "central")):
            build_network(config, InputLayout(config, facts, sees_team), outputs, 1.0, np.random.default_rng(0))

    yield from _tried(
        f"model.network: {portable(config.model.network)}", {"it builds an actor and a critic": build}
    )


def check(
    config: Source,
    *,
    overrides: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    tasks: Sequence[str] = (),
) -> list[Finding]:
    """Try the environments, bonuses and learners of `config`, without Ray. Bad input raises `InputError`."""
    experiment = Experiment(config, overrides, grid, tasks)
    trials = experiment.configs()
    findings = [Finding("note", "config", warning) for warning in experiment.warnings(trials)]
    if problem := experiment.out_of_reach():
        findings.append(Finding("problem", "config", problem))
    plays: dict[str, list[Play]] = {}
    verdicts: dict[tuple, list[Finding]] = {}

    def once(key: tuple, found: Iterator[Finding]) -> bool:
        """Returns whether all is well with it."""
        if key not in verdicts:
            findings.extend(verdicts.setdefault(key, list(found)))
        return all(finding.level != "problem" for finding in verdicts[key])

    for trial in trials:
        env, novelty = json.dumps(trial.env_definition), trial.novelty
        once((env,), _environment(trial, plays.setdefault(env, [])))
        if is_reference(trial.model.network):
            once((env, trial.model.network, trial.ppo.critic, trial.common.share_weights), _network(trial))
        if not plays[env]:
            continue
        given = env, novelty.window, novelty.observation, repr(trial.estimator_config)
        are_sound = [
            once((*given, kind, name), _estimator(trial, kind, plays[env][0]))
            for kind, name in trial.estimators.items()
        ]
        actors = trial.learner, repr(trial.model), trial.common.recurrent, trial.common.share_weights
        if all(are_sound) and novelty.team:
            once((*given, *actors, novelty.team), _team_bonus(trial))
        if trial.ppo.extra_loss and trial.section == "ppo":
            once((*given, *actors, trial.ppo.extra_loss), _extra_loss(trial))
        if keys := [key for key in ("learner", f"{trial.section}.mixer") if key in trial.own_code()]:
            once((*given, *actors, repr(trial.updates)), _learner(trial, keys[0]))
        if all(are_sound):
            once((*given, trial.scheme, trial.sharing, repr(novelty)), _whole_bonus(trial, plays[env][0]))
    return findings
