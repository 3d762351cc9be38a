"""Writes reference/keys.md from the config's schema, the recipes and the families of environments.

python docs/keys.py
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from sphinx.pycode import ModuleAnalyzer

from novelty_envs.catalog import FAMILIES
from rllib_novelty.config import defaults
from rllib_novelty.config.keys import KEYS
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.config.sections import OPEN_SECTIONS, SECTIONS
from rllib_novelty.names import (
    AS_PUBLISHED,
    BY_FEATURE,
    ESTIMATORS,
    LEARNERS,
    METHODS,
    RECIPES,
    ROBUST_FOR_REALS,
    SCHEMES,
    SHARINGS,
)

PAGE = Path(__file__).parent / "reference/keys.md"
CHOICES = {"learner": LEARNERS, "recipe": RECIPES, "scheme": SCHEMES, "sharing": SHARINGS} | {
    f"novelty.{kind}": names for kind, names in ESTIMATORS.items()
}
HEAD = """# Keys and their defaults

<!-- docs/keys.py writes this page. -->

```bash
rllib-novelty train grid/pass --set recipe=robust --set ppo.lr=1e-3 --dry-run
```

Any key can stand in [a config file](configs.md), in `--set` or in a grid. Its default depends on the *recipe*.
`paper` is the default recipe on GridWorld and on the paper's Overcooked and SMAC tasks, and `robust` everywhere
else. In these tables, a blank under `robust` means the same as under `paper`.

A few defaults also depend on [the task](#defaults-that-depend-on-the-task) or on
[the learner](#defaults-that-depend-on-the-learner). Each run's `run.json` has all the values that it had.
"""
INTRODUCTIONS = {
    "": "## The trial",
    "novelty": "## novelty\n\nThe bonus.",
    "ppo": "## ppo\n\nPPO and HAPPO. The first seven keys serve every learner.",
    "replay": "## replay\n\n[QMIX with replay](../methods/learners.md#qmix-with-replay), and so CDS and MAVEN.",
    "pqn": "## pqn\n\n[PQN](../methods/learners.md#pqn).",
    "model": "## model\n\nThe networks.",
    "evaluation": "## evaluation",
    "adapter": "## adapter\n\nWhat you say about [an environment of your own](../guides/own-environment.md).",
}
BY_SIZE = f"""An observation of over {defaults.LARGE_OBSERVATION:,} numbers gets {defaults.LARGE_ENVS} environments,
a rollout and a `novelty.window` of at most {defaults.LARGE_ROLLOUT} steps, and the CNN if it is an image.

If a trial would take over 2 GB, as with a large team, and you have set neither `ppo.num_envs` nor
`ppo.rollout_length`, its batch is halved until it fits. `--dry-run` shows each trial's batch."""


def shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    if type(value) in (int, float):
        return f"{value / 1e6:g}e6" if value >= 1e6 else f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [list(headings), *map(list, rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def meaning(model: type[BaseModel], field: str) -> str:
    """From the `#:` comment of the nearest class that has one."""
    for kind in model.__mro__[: model.__mro__.index(BaseModel)]:
        if lines := ModuleAnalyzer.for_module(kind.__module__).find_attr_docs().get((kind.__name__, field)):
            return " ".join(lines).strip()
    raise LookupError(f"{model.__name__}.{field} needs a `#:` comment that says what it means")


def row(key: str) -> list[str]:
    section, _, field = key.rpartition(".")
    model = SECTIONS.get(section, TrialConfig)
    paper = RECIPES["paper"].get(key, model.model_fields[field].default)
    robust = (RECIPES["robust"] | {"recipe": "robust"}).get(key, model.model_fields[field].default)
    choices = f" The names are {', '.join(f'`{name}`' for name in CHOICES[key])}." if key in CHOICES else ""
    cells = "" if key == "env" else f"`{shown(paper)}`", f"`{shown(robust)}`" if robust != paper else ""
    return [f"`{key}`", *cells, meaning(model, field) + choices]


def listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"`{key}: {shown(value)}`" for key, value in settings.items())


def by_task() -> str:
    """Families with the same defaults share a row."""
    names = defaultdict(list)
    for name, family in FAMILIES.items():
        own = {key: value for key, value in family.defaults.items() if not key.startswith("adapter.")}
        for recipe, settings in (("both", own), ("`robust`", family.robust_defaults)):
            names[recipe, listed(settings)].append(f"`{name}`")
    rows = [[", ".join(own), *cells] for cells, own in names.items() if cells[1]]
    ours = {f"novelty.{kind}": name for kind, name in BY_FEATURE.items()} | {"novelty.observation": "state"}
    rows.append(
        [
            (
                f"Any with an observation of over {defaults.SMALL_OBSERVATION} numbers, [unless you name another "
                "bonus](../methods/robust.md#the-bonus)"
            ),
            "`robust`",
            listed(ours | {"novelty.least_weight": 0}),
        ]
    )
    rows.append(["Any with a smaller one", "`robust`", listed(defaults.FOR_SMALL_OBSERVATIONS)])
    rows.append(["A `VectorEnv` of yours", "both", listed(defaults.VECTOR)])
    rows.append(["Any with a `Box` of actions", "`robust`", listed(ROBUST_FOR_REALS)])
    return table(["Families of tasks", "Recipes", "Keys"], rows)


def page() -> str:
    parts = [HEAD.rstrip()]
    for section, introduction in INTRODUCTIONS.items():
        keys = [key for key in ("env", "recipe", *KEYS, *OPEN_SECTIONS) if key.rpartition(".")[0] == section]
        parts += [introduction, table(["Key", "`paper`", "`robust`", "Meaning"], map(row, dict.fromkeys(keys)))]
    own = {name: beyond(name) | METHODS.get(name, {}) for name in RECIPES if name not in ("paper", "robust")}
    methods = [[f"`{name}`", f"`{base_of(name)}`", listed(keys)] for name, keys in own.items()]
    learners = [[f"`{name}`", listed(SECTIONS[name].defaults)] for name in ("replay", "pqn")]
    learners.append(["`happo`", "`ppo.critic: state`, or `central` if the task has no global state"])
    parts += [
        "## The other recipes",
        "Each of [the standard baselines](../methods/baselines.md) and [the published "
        "methods](../methods/published.md) has the defaults of one of those two recipes, but for these keys.",
        table(["Recipe", "Otherwise as", "Keys"], methods),
        "## Defaults that depend on the task",
        "The tables above have GridWorld's values, but for those that follow from its small observation. `outside` "
        "is an environment of your own, and `package` a compiled task that runs on its original package. `robust` "
        "keeps its own estimators on every task.",
        by_task(),
        BY_SIZE,
        "## Defaults that depend on the learner",
        "These hold on every task and under every recipe.",
        table(["Learner", "Keys"], learners),
    ]
    return "\n\n".join(parts) + "\n"


def base_of(recipe: str) -> str:
    return "paper" if recipe in AS_PUBLISHED else "robust"


def beyond(recipe: str) -> dict[str, Any]:
    return {key: value for key, value in RECIPES[recipe].items() if RECIPES[base_of(recipe)].get(key) != value}


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
