"""Runs that differ in their seed alone, and the terms on which such groups are compared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from novelty_envs.documents import InputError
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.runs.shared_steps import TOGETHER, are_together

USERS_NAMES = "label", "variant"  # a folder's and a variant's. They stand among the settings, after `env`
Settings = dict[str, str]


@dataclass(frozen=True, eq=False)
class Group:
    settings: Settings  # the environment, the scheme, and all else that varies in the report but for the seed
    panel_keys: tuple[str, ...]  # enough of those keys to tell the panels apart
    compared: tuple[str, ...]  # the keys that tell the curves of a panel apart
    runs: list[Run]  # whatever their status
    step: int = 0  # at which the groups of its panel are compared
    evaluated: bool = False  # they are compared by their evaluations, and not by their training episodes
    greedy: bool = False  # by the half of those in which the agents take their likeliest actions

    @property
    def named_by(self) -> tuple[str, ...]:
        return *self.panel_keys, *(key for key in self.compared if key != "scheme")

    @property
    def title(self) -> str:
        """Of its panel."""
        keys = [key for key in self.panel_keys if self.settings[key] != "null" or not key.startswith("env_config.")]
        return ", ".join(map(self._shown, keys)) or "all tasks"

    @property
    def label(self) -> str:
        """Of its curve."""
        return ", ".join(map(self._shown, self.compared))

    def _shown(self, key: str) -> str:
        """A name speaks for itself, and a number needs its key."""
        value = self.settings[key]
        is_name = key in ("task", "env", *USERS_NAMES) or (
            key in self.compared and key in ("scheme", "recipe", "learner")
        )
        return value if is_name else f"{key}={value}"

    @cached_property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.status == "finished" and len(run.metrics)]

    @cached_property
    def scored(self) -> list[Run]:
        """What every table counts: the finished runs, as they were at `step`."""
        return [run.until(self.step) for run in self.finished]

    @property
    def real_step(self) -> int:
        """`step`, unless the batch that reaches it ends well after."""
        end = max((run.env_steps for run in self.scored), default=0)
        return end if TOGETHER * end > self.step else self.step

    @property
    def drawn(self) -> list[Run]:
        """What the curves show: the finished runs, or while there is none, those that have begun."""
        return self.finished or [run for run in self.runs if len(run.metrics)]

    @property
    def is_cut_short(self) -> bool:
        """Whether its runs go on past the step at which it is compared."""
        return any(run.budget > self.step for run in self.finished)

    @property
    def judged(self) -> bool:
        return any(run.judged for run in self.runs)

    @property
    def source(self) -> str:
        return "greedy evaluation" if self.greedy else "evaluation" if self.evaluated else "training"

    def column(self, name: str) -> str:
        """What `Run.score` calls that metric, on the terms of this group."""
        return f"greedy_{name}" if self.greedy else name

    def scores(self, column: str = "return_mean") -> np.ndarray:
        """The figure by which each scored run is judged, for those that have one."""
        return self._scores[column][~np.isnan(self._scores[column])]

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        columns = "return_mean", "success_rate"
        return {
            column: np.array([run.score(self.column(column), self.evaluated) for run in self.scored])
            for column in columns
        }


def panels(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """The groups that are compared with each other, by their title."""
    by_title = defaultdict(list)
    for group in groups:
        by_title[group.title].append(group)
    return dict(by_title)


def _with_failures(run: Run) -> Run:
    """Until an environment first says `success`, its episodes have no verdict. They were failures."""
    metrics = run.metrics.copy()
    for way in ("", "evaluation/", "evaluation/greedy_"):
        if f"{way}return_mean" in metrics:
            rates = run.values(f"{way}success_rate")
            metrics[f"{way}success_rate"] = np.where(
                metrics[f"{way}return_mean"].notna() & np.isnan(rates), 0, rates
            )
    return replace(run, metrics=metrics)


def _shared_step(runs: list[Run]) -> int:
    """The largest step that all have reached, and at about which a batch of each has ended, if there is one."""
    budget = min((run.budget for run in runs), default=0)
    # A run that has stopped at its success keeps its last metrics, and so suits any later step.
    ends = [run.values("env_steps") for run in runs if run.env_steps >= budget]
    coarsest = min(ends, key=lambda own: np.searchsorted(own, budget), default=np.zeros(0))
    earlier = coarsest[coarsest < budget][::-1]
    for step in (budget, *np.column_stack([earlier, np.ceil(TOGETHER * earlier)]).ravel()) if ends else ():
        if are_together([own[np.searchsorted(own, step)] for own in ends]):
            return int(step)
    return budget


def on_equal_terms(panel: Sequence[Group], greedy: bool = False) -> list[Group]:
    """A panel's groups, compared at the largest step that all have reached and by a figure that all have."""
    runs = [run for group in panel for run in group.runs]
    if any(run.judged for run in runs) and not any(run.task.judged for run in runs):
        panel = [replace(group, runs=[_with_failures(run) for run in group.runs]) for group in panel]

    if "steps" in panel[0].compared:
        panel = [replace(group, step=_shared_step(group.finished)) for group in panel]
    else:
        step = _shared_step([run for group in panel for run in group.finished])
        panel = [replace(group, step=step) for group in panel]
    scored = [run for group in panel for run in group.scored]
    evaluated = bool(scored) and all(run.ends_with_evaluation for run in scored)
    for run in scored if greedy else ():
        if np.isnan(run.score("greedy_return_mean", evaluated=True)):
            raise InputError(
                f"--greedy: {run.name} has no greedy evaluation at step {run.env_steps:,}, where it is compared. "
                "Run the study's `train` again to add one at the end, or compare runs of one length"
            )
    return [replace(group, evaluated=evaluated, greedy=greedy) for group in panel]
