"""A stored trial's record and a stored report's list of files, from any format to today's."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rllib_novelty.config.identity import shown
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.runs import checkpoint
from rllib_novelty.runs.manifest import Point
from rllib_novelty.upgrade import FORMAT
from rllib_novelty.upgrade.configs import upgraded_config


def _points_of_roles(data: dict[str, Any], config: TrialConfig) -> list[Point]:
    """Two roles of a run are two points only if they differ in a name, or in a key that the study varied."""
    points: dict[str, Point] = {}
    own = config.settings()
    varied = [key for key in data.get("varied", []) if not key.startswith(("steps", "adapter."))]
    for role in data.get("roles", [{}]):
        theirs = own
        if role.get("config"):
            theirs = TrialConfig.model_validate(upgraded_config(role["config"], data["format"])).settings()
        point = Point(
            **{key: role[key] for key in ("task", "variant", "task_place", "place", "score") if key in role},
            axes=[] if role.get("task") or role.get("variant") else data.get("varied", []),
            settings={key: shown(key, theirs[key]) for key in varied if theirs[key] != own[key]},
        )
        points.setdefault(repr([point.task, point.variant, point.settings]), point)
    return list(points.values())


def upgraded_record(data: dict[str, Any], facts_of: Callable[[TrialConfig], Any]) -> dict[str, Any]:
    """The content of run.json. `facts_of` gives the `TaskFacts` that earlier formats lack."""
    if data["format"] == FORMAT:
        return data
    config = TrialConfig.model_validate(upgraded_config(data["config"], data["format"]))
    if data["format"] == 4:
        return data | {"format": FORMAT, "config": config}
    task, family = dict(data.get("task", {})), config.env_definition["family"]
    points = _points_of_roles(data, config)
    if data["format"] < 3:
        data = data | {"code": [{"versions": data["versions"], "git_commit": data["git_commit"]}]}
        task["goal_reward"] = task.pop("prize", None)
        if task["goal_reward"] and config.env_config.get("reward") == "individual":  # it was stored as the team's
            task["goal_reward"] /= len(config.env_definition["agents"])
    if family == "mpe" or (data["format"] < 3 and family in ("overcooked", "smac", "smac-sim")):
        task["score_range"] = facts_of(config).score_range
    return data | {
        "format": FORMAT,
        "config": config,
        "defaults_of": 2 if data["format"] < 3 or data.get("kept_defaults") else 3,
        "point": points[0],
        "former_points": [] if data.get("replaced") else points,
        "task": task,
    }


def iterations_in_format_1(folder: Path, config: TrialConfig, is_finished: bool) -> int:
    """The rows that a trial is known to have written, which a record of format 1 does not say."""
    if is_finished and not config.stop_at_success:
        return math.ceil(config.steps / config.batch_steps)
    return max(map(checkpoint.iteration_of, checkpoint.files(folder)), default=int(is_finished))


def files_named_by(page: Path) -> list[str]:
    """A report of format 2 has no manifest. Its page names its files."""
    text = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    if "<title>Novelty report</title>" not in text:
        return []
    names = [page.name, "marl-eval.json"]
    for stem, suffixes in re.findall(r'<p class="file">((?:tables|figures)/[\w-]+)([.\w, ]+)</p>', text):
        names += [stem + suffix for suffix in suffixes.split(", ")]
    return [name for name in names if (page.parent / name).is_file()]
