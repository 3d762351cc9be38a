"""Runs that differ in their seed alone, and the terms on which such groups are compared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from novelty_envs.documents import InputError
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.config.idle import idle_keys
from rllib_novelty.runs.shared_steps import TOGETHER, are_together

USERS_NAMES = "label", "variant"  # a folder's and a variant's. They stand among the settings, after `env`
OF_THE_TASK = "task", "env", "env_config", "adapter"  # the keys and sections that say what a task is
Settings = dict[str, str]


@dataclass(frozen=True, eq=False)
class Group:
    settings: Settings  # the environment, the scheme, and all else that varies in the report but for the seed
    panel_keys: tuple[str, ...]  # enough of those keys to tell the panels apart
    compared: tuple[str, ...]  # the keys that tell the curves of a panel apart
    runs: list[Run]  # whatever their status
    step: int = 0  # at which the groups of its panel are compared
    evaluated: bool = False  # they are compared by their evaluations, and not by their training episodes
    greedy: bool = False  # by the half of those in which the agents take their likeliest actions, as Q-learners do
    versions: tuple[str, ...] = ()  # of the code, among all the runs that it is compared with
    shipped: str = ""  # its name, if its runs came with the package

    @property
    def shipped_commits(self) -> set[str]:
        return {str(version.git_commit)[:7] for run in self.runs for version in run.code if self.shipped}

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
        return self.shipped or ", ".join(self._shown(key) + self._mark(key) for key in self.compared)

    def _shown(self, key: str) -> str:
        """A name speaks for itself, and a number needs its key."""
        value = self.settings[key]
        is_name = key in ("task", "env", *USERS_NAMES) or (
            key in self.compared and key in ("scheme", "recipe", "learner")
        )
        return value if is_name else f"{key}={value}"

    def cell(self, key: str) -> str:
        """A setting, as a table shows it."""
        return self.settings[key] + self._mark(key)

    def _mark(self, key: str) -> str:
        return " (unused)" if key in self.unused else ""

    @cached_property
    def unused(self) -> set[str]:
        """The keys that name it, and that have no effect on its runs."""
        idle = () if self.shipped else idle_keys(self.runs[0].config)
        return {key for key in (*self.panel_keys, *self.compared) if key in idle and self.settings[key] != "null"}

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before trusting its score."""
        lacking = {name for run in self.runs for name in run.missing}
        counts = {
            "missing": len(lacking),
            "not finished": len(self.runs) - len(self.scored),
            "made no update": sum(run.has_no_update for run in self.scored),
        }
        notes = [
            f"{count} of {len(self.runs) + len(lacking)} seeds {what}" for what, count in counts.items() if count
        ]
        if len(self.versions) > 1 and self.scored and not self.shipped:
            notes.append(f"code version {' and '.join(versions_of(self.scored))}")
        return notes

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
        """Whether its runs continue past the step at which it is compared."""
        return any(run.budget > self.step for run in self.finished)

    @property
    def judged(self) -> bool:
        return any(run.judged for run in self.runs)

    @property
    def source(self) -> str:
        if not self.evaluated:
            return "training"
        return (
            "greedy evaluation" if self.greedy or self.runs[0].config.is_scored_greedily else "sampled evaluation"
        )

    def score_of(self, run: Run, column: str = "return_mean") -> float:
        return run.score(column, self.evaluated, self.greedy)

    def scores(self, column: str = "return_mean") -> np.ndarray:
        """The metric by which each scored run is judged, for those that have one."""
        return self._scores[column][~np.isnan(self._scores[column])]

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        columns = "return_mean", "success_rate"
        return {column: np.array([self.score_of(run, column) for run in self.scored]) for column in columns}


def versions_of(runs: Iterable[Run]) -> tuple[str, ...]:
    return tuple(sorted({version.label for run in runs for version in run.code}))


def episodes_behind(groups: Iterable[Group]) -> str:
    """How many each seed's score is a mean of."""
    counts = [run.scored_episodes(group.evaluated) for group in groups for run in group.scored]
    if not counts or np.isnan(counts).any():
        return "not recorded" if counts else "-"
    return f"{min(counts):.0f}" + (f" to {max(counts):.0f}" if max(counts) > min(counts) else "")


def sources_of(groups: Iterable[Group]) -> str:
    return " and ".join(dict.fromkeys(group.source for group in groups))


def panels(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """The groups that are compared with each other, by their title."""
    by_title = defaultdict(list)
    for group in groups:
        by_title[group.title].append(group)
    return dict(by_title)


def _with_failures(run: Run) -> Run:
    """Until an environment first says `success`, its episodes have no verdict. They were failures."""
    metrics = run.metrics.copy()
    for way in ("", "evaluation/", "evaluation/greedy_", "untrained/", "untrained/greedy_"):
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
    """A panel's groups, compared at the largest step that all have reached and by a metric that all have."""
    runs = [run for group in panel for run in group.runs]
    if any(run.judged for run in runs) and not any(run.task.judged for run in runs):
        panel = [replace(group, runs=[_with_failures(run) for run in group.runs]) for group in panel]

    if any("steps" in group.compared for group in panel):
        panel = [replace(group, step=_shared_step(group.finished)) for group in panel]
    else:
        step = _shared_step([run for group in panel for run in group.finished])
        panel = [replace(group, step=step) for group in panel]
    scored = [run for group in panel for run in group.scored]
    evaluated = bool(scored) and all(run.ends_with_evaluation for run in scored)
    for run in scored if greedy else ():
        if np.isnan(run.score(evaluated=True, greedy=True)):
            raise InputError(
                f"--greedy: {run.name} has no greedy evaluation at step {run.env_steps:,}, where it is compared. "
                "Run the study's `train` again to add one at the end, or compare runs of one length"
            )
    versions = versions_of(run for group in panel for run in group.scored if not group.shipped)
    return [replace(group, evaluated=evaluated, greedy=greedy, versions=versions) for group in panel]


def methods_by_task(groups: Sequence[Group]) -> list[Group]:
    """With one panel for each task. Any other setting that splits the panels makes another method instead.

    A method that does not use such a setting stands once.
    """
    methods: dict[tuple[str, str], Group] = {}
    for group in groups:
        of_task = tuple(key for key in group.panel_keys if key.partition(".")[0] in OF_THE_TASK)
        others = [key for key in group.panel_keys if key not in (*of_task, *group.unused) and not group.shipped]
        method = replace(group, panel_keys=of_task, compared=(*group.compared, *others))
        methods.setdefault((method.title, method.label), method)
    return [
        group for panel in panels(methods.values()).values() for group in on_equal_terms(panel, panel[0].greedy)
    ]
