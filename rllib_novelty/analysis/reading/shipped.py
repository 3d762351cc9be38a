"""The runs that come with the package, and how they are set beside a user's.

Each archive holds the run folders of one task, with only the metrics that a report shows.
"""

import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from novelty_envs.documents import InputError, hint
from rllib_novelty.analysis.reading.group import OF_THE_TASK, Group, on_equal_terms, panels
from rllib_novelty.analysis.reading.grouping import SAME_TASK, find_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.tables.digits import in_short
from rllib_novelty.config.identity import identity_of

FOLDER, SUFFIX = Path(__file__).parents[2] / "shipped", ".tar.xz"
NAMES = ("baselines",)


def shipped_runs(folder: Path = FOLDER) -> list[Run]:
    """In the order of their presets' tasks and variants."""
    with tempfile.TemporaryDirectory() as root:
        for archive in folder.glob(f"*{SUFFIX}"):
            with tarfile.open(archive) as tar:
                tar.extractall(Path(root, archive.name), filter="data")
        runs = find_runs([Path(root)], slim=True)
    return sorted(runs, key=lambda run: (run.place("task"), run.place("variant"), run.config.seed))


def _task_differences(one: Run, other: Run) -> list[str]:
    """The keys that make their tasks differ. One that only writes out a default makes no other definition."""
    if one.config.env_definition == other.config.env_definition:
        return []
    keys = identity_of(one.config).differences(identity_of(other.config))
    keys = [key for key in keys if key.partition(".")[0] in OF_THE_TASK and key not in SAME_TASK]
    return [key for key in keys if key != "env"] or ["env"]


def _beside(own: Group, runs: Sequence[Run], step: int) -> Group:
    """One shipped method in the panel of `own`, as far as `step`. Its times are from another machine."""
    name, cut = f"{runs[0].variant} (shipped)", []
    for run in runs:
        config = run.config.model_copy(update={"steps": min(step, run.config.steps)})
        cut.append(replace(run, config=config, metrics=run.until(step).metrics.assign(seconds=np.nan)))
    settings = dict.fromkeys(own.settings, "-") | {key: own.settings[key] for key in own.panel_keys}
    settings |= {own.compared[0]: name}
    return Group(settings, own.panel_keys, own.compared, cut, shipped=name)


def with_shipped(groups: Sequence[Group], against: str, greedy: bool) -> tuple[list[Group], list[str]]:
    """Each panel with the shipped runs of its task, and a sentence wherever some cannot be compared."""
    if against not in NAMES:
        raise InputError(f"--against: no shipped runs are called '{against}'.{hint(against, NAMES)}")
    by_task: dict[str, dict[str, list[Run]]] = {}
    for run in shipped_runs():
        by_task.setdefault(str(run.task_name), {}).setdefault(str(run.variant), []).append(run)
    examples = {task: next(iter(methods.values()))[0] for task, methods in by_task.items()}
    joined, notes = [], []
    for title, panel in panels(groups).items():
        own = panel[0].runs[0]
        differences = {task: _task_differences(own, example) for task, example in examples.items()}
        if not (methods := next((by_task[task] for task, keys in differences.items() if not keys), {})):
            alike = [task for task, example in examples.items() if example.config.env == own.config.env]
            cause = (
                f"it differs from the shipped {alike[0]} in {', '.join(differences[alike[0]])}"
                if alike
                else "no shipped run has its task"
            )
            notes.append(f"{title} is not compared with the shipped runs: {cause}")
        step = min(panel[0].step or own.config.steps, max((runs[0].budget for runs in methods.values()), default=0))
        for name, runs in methods.items():
            if runs[0].budget >= step:
                panel.append(_beside(panel[0], runs, step))
            else:
                notes.append(
                    f"{title}: {name} is left out, since its shipped runs end at {in_short(runs[0].budget)}"
                )
        joined += on_equal_terms(panel, greedy)
    return joined, notes
