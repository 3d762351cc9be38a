"""Bringing a study's folder up to its plan, in all that needs no training."""

import logging
import math

from novelty_envs.documents import InputError
from rllib_novelty.planning.plan import Plan, PlannedTrial
from rllib_novelty.runs import checkpoint, metrics, record
from rllib_novelty.runs.files import replace
from rllib_novelty.runs.folder import Storage

log = logging.getLogger(__name__)


def write_plan(plan: Plan, storage: Storage) -> None:
    """The manifest goes first: a record of an earlier format loses its own list of points as it is rewritten."""
    storage.save_manifest(plan.manifest.as_bytes())
    for trial in plan.trials:
        if trial.stored and trial.state == "finished":
            held, folder = trial.stored.record, trial.stored.folder
            progress = {"config": trial.config.model_copy(update={"steps": held.config.steps})}
            progress |= held.model_dump(include={"status", "iterations"})
            content = trial.record().model_copy(update=progress).as_bytes(folder)
            if content != (folder / record.FILE).read_bytes():
                storage.fetch(trial.name)
                replace(folder / record.FILE, content)
                storage.publish(trial.name)


def add_evaluations(plan: Plan, storage: Storage) -> None:
    """To the finished runs that lack one, as those of earlier releases do. StarCraft II is not started for that."""
    for trial in plan.trials:
        if trial.state == "finished" and not trial.config.family.process_needs:
            try:
                _evaluate(trial, storage)
            except InputError as error:
                log.warning("%s could not be evaluated: %s.", trial.name, error)


def _evaluate(trial: PlannedTrial, storage: Storage) -> None:
    folder, config = storage.root / trial.name, trial.config
    table = metrics.read(folder, config.batch_steps, is_being_written=False)
    is_longer = (len(table) - 1) * config.batch_steps >= config.steps  # so its policy of that time is gone
    if table.empty or is_longer or table.filter(["evaluation/greedy_return_mean"]).tail(1).notna().any(axis=None):
        return
    storage.fetch(trial.name)
    data, iterations, _ = checkpoint.newest(folder)
    if data is None or iterations != len(table):
        return
    from rllib_novelty.fast import switch  # torch takes seconds to import
    from rllib_novelty.models.actors import Actors
    from rllib_novelty.sampling.evaluation import final_evaluation

    switch.install()
    actors = Actors(config, config.task().describe())
    actors.load(checkpoint.unpack(data)["weights"])
    length = table["episode_length"].dropna().tail(1).sum() or config.steps
    scores = final_evaluation(config, actors, iterations, bool(table["success_rate"].notna().any()), length)
    *rows, last = table.to_dict("records")
    scores = {name: value for name, value in scores.items() if math.isnan(last.get(name, math.nan))}
    replace(folder / metrics.FILE, metrics.as_text([*rows, last | scores], list(last | scores), True).encode())
    storage.publish(trial.name)
