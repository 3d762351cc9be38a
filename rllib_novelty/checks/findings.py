"""Runs every check once for each environment and estimator of an experiment."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from novelty_envs.outside.task import Outside
from novelty_envs.user_code import portable
from rllib_novelty.bonuses.building import build_estimator
from rllib_novelty.checks import bonus, environment
from rllib_novelty.checks.environment import LENGTH, NUM_ENVS, Play
from rllib_novelty.checks.training import Training
from rllib_novelty.config.identity import identity_of, shown
from rllib_novelty.config.idle import idle_keys
from rllib_novelty.config.schema import LEARNER_KEYS, TrialConfig
from rllib_novelty.data.steps import Estimator
from rllib_novelty.planning.experiment import Experiment
from rllib_novelty.planning.paths import Source

TRAINED_KEYS = "novelty.team", "model.network", *LEARNER_KEYS  # their code can be tried only by training


class Finding(NamedTuple):
    level: str  # "ok", "note" or "problem"
    subject: str
    text: str


def _tried(subject: str, trials: Mapping[str, Callable[[], None]]) -> Iterator[Finding]:
    """`trials` are named by what holds if they pass. One problem ends them, since it would fail the rest too."""
    for passed, trial in trials.items():
        try:
            trial()
        except (InputError, FloatingPointError) as error:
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


def _training(config: TrialConfig, code: dict[str, str]) -> Iterator[Finding]:
    """`code` is what it has of a user's, by key.

    Without any, one iteration shows that the task can be trained on.
    """
    subject = ", ".join(f"{key}: {portable(name)}" for key, name in code.items()) or shown("env", config.env)
    with Training(config) as training:
        trials = {
            "it trains to finite weights, and a seed gives one result": training.seeding,
            "its state round-trips": training.resuming,
        }
        yield from _tried(subject, trials if code else {"it trains for an iteration": training.one_iteration})


def _whole_bonus(config: TrialConfig, play: Play) -> Iterator[Finding]:
    subject = f"scheme: {portable(config.scheme)}, sharing: {portable(config.sharing)}"
    try:
        if note := bonus.scale_note(config, config.task().describe(), play):
            yield Finding("note", subject, note)
    except InputError as error:
        yield Finding("problem", subject, str(error))


def check(
    config: Source,
    *,
    overrides: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    tasks: Sequence[str] = (),
) -> list[Finding]:
    """Try the environments, bonuses and learners of `config`, and start no Ray. Bad input raises `InputError`."""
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
        is_sound = once((env,), _environment(trial, plays.setdefault(env, [])))
        if not plays[env]:
            continue
        given = env, novelty.window, novelty.observation, repr(trial.estimator_config)
        are_sound = [
            once((*given, kind, name), _estimator(trial, kind, plays[env][0]))
            for kind, name in trial.estimators.items()
        ]
        is_sound &= all(are_sound) and once(
            (*given, trial.scheme, trial.sharing, repr(novelty)), _whole_bonus(trial, plays[env][0])
        )
        idle = idle_keys(trial)
        code = {key: name for key, name in trial.own_code().items() if key in TRAINED_KEYS and key not in idle}
        if is_sound and (code or not trial.family.process_needs):
            settings = identity_of(trial.model_copy(update={"seed": 0})).hash if code else ""
            once((env, settings), _training(trial, code))
    return findings
