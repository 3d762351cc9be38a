"""A stored trial's config, from its format to today's. It keeps the settings that it had."""

from typing import Any

from novelty_envs.extras.vmas import BENCHMARL
from novelty_envs.foraging import ids as foraging_ids
from novelty_envs.outside.actions import WIDEST_SCALED
from novelty_envs.warehouse import ids as warehouse_ids

INITIAL_WEIGHTS = "its weights"  # among what `init_from` reads
# Up to format 2, both recipes had these defaults.
LEARNER_OF_FORMAT_2 = {
    "ppo.epochs": 10,
    "ppo.minibatches": 1,
    "ppo.lr": 7e-4,
    "ppo.entropy_floor": 0.0,
    "ppo.bonus_critic_recedes": False,
}
# What a run from before format 5 is given, where today's default would make it another trial. Each key has the
# values that were its default for some recipe or task.
BEFORE_FORMAT_5: dict[str, list[Any]] = {
    "adapter.raw_actions": [True],
    "env_config.benchmarl": [False],
    "env_config.agent_obsk": [1],
    "novelty.observation": ["own"],
    "novelty.least_weight": [0.05],
    "ppo.sum_gradients": [True],
    "ppo.optimiser": ["adam"],
    "ppo.epochs": [2, 4, 6],
    "ppo.entropy_floor": [0.6],
    "ppo.gae_lambda": [0.97],
    "ppo.lr": [[[0, 1.5e-3], [10e6, 3e-4]], [[0, 6e-4], [10e6, 1.5e-4]]],
    "ppo.bonus_weight": [0.3],
}
# The recipes `cds` and `maven` had these defaults, which were those of `learner: replay`.
REPLAY_OF_FORMAT_4: dict[str, Any] = {
    "replay.mixer": "qmix",
    "replay.lr": 1e-3,
    "replay.trace": 0.6,
    "replay.epsilon": [[0.0, 1.0], [1e5, 0.05]],
    "replay.grad_clip": 10.0,
    "replay.bonus_weight": 0.3,
    "replay.buffer": "uniform",
    "replay.buffer_episodes": 5000,
    "replay.buffer_mb": 200.0,
    "replay.batch_episodes": 128,
    "replay.episodes_per_update": 8.0,
    "replay.target_every": 200,
    "replay.td_coef": 0.5,
    "replay.bootstrap_time_limits": True,
    "replay.standardise_rewards": False,
    "replay.last_action": True,
    "replay.agent_index": True,
}
# The published methods' keys that came with format 5, with the values that stand for how they worked before.
METHODS_OF_FORMAT_4: dict[str, dict[str, Any]] = {
    "maven": {"hypernetwork": False, "bandit": "returns", "discriminator": "lstm"},
    "laies": {"team_weight": 0},
}
ADDED_TO_METHODS = [f"estimator_config.{key}" for keys in METHODS_OF_FORMAT_4.values() for key in keys]
# Beside `novelty.observation: team`, these have new defaults.
ESTIMATOR_KEYS = "novelty.lifelong", "novelty.episodic"
ADDED_IN_FORMAT_4: dict[str, dict[str, Any]] = {  # to a task's definition, by its family
    "overcooked": {"one_kind_soups": False, "order_list": None},
    "mpe": {"continuous_actions": False},
}


def _was_on_the_package(env: str) -> bool:
    """Up to format 2, these tasks had no compiled copy."""
    return foraging_ids.is_meant(env) or warehouse_ids.is_meant(env)


def former_defaults(format_: int, stored: dict[str, Any]) -> dict[str, Any]:
    """Where the defaults of a format's time differ from today's, for a run with the `stored` settings."""
    former: dict[str, Any] = {"adapter.generic": True} if format_ < 4 and stored["adapter.generic"] else {}
    former |= {"ppo.team_critic": False, "ppo.kept_wins": 0} if format_ < 4 else {}
    former |= {"model.memory": "gru", "ppo.chunk_length": None} if format_ < 4 else {}
    if format_ < 3:  # `paper` was the default recipe on every task, and an image's channels were guessed
        former |= LEARNER_OF_FORMAT_2 | ({"recipe": "paper"} if stored["recipe"] == "paper" else {})
        former |= {"model.channels": stored["model.channels"]} if stored["model.channels"] else {}
        former |= {"env_config.backend": "package"} if _was_on_the_package(stored["env"]) else {}
    if format_ < 5:
        former |= {key: stored[key] for key, values in BEFORE_FORMAT_5.items() if stored[key] in values}
        former |= (
            {"ppo.num_envs": 512} if stored["env"].startswith("vmas/") and stored["ppo.num_envs"] == 512 else {}
        )
        if stored["recipe"] in ("cds", "maven"):
            former |= {key: value for key, value in REPLAY_OF_FORMAT_4.items() if stored[key] == value}
        former |= {key: stored[key] for key in ADDED_TO_METHODS if stored[key] is not None}
        former |= {key: stored[key] for key in ESTIMATOR_KEYS} if stored["novelty.observation"] == "team" else {}
    return former


def fits_batch_to_memory(format_: int) -> bool:
    """Whether a default batch of that format's time was made smaller if it took too much memory."""
    return format_ >= 4


def upgraded_config(config: dict[str, Any], format_: int) -> dict[str, Any]:
    config = _from_format_2(config) if format_ < 3 else config
    config = _from_format_3(config) if format_ < 4 else config
    return _from_format_4(config) if format_ < 5 else config


def _from_format_2(config: dict[str, Any]) -> dict[str, Any]:
    """Format 1 too, which lacks the keys that came with format 2. Their defaults are what it was trained with."""
    novelty, definition = dict(config["novelty"]), dict(config["env_definition"])
    sources = novelty.pop("sources", config.get("sources", {}))  # in format 1, only estimators could be a user's
    if "prize" in definition:
        definition["goal_reward"] = definition.pop("prize")
    if definition["family"] == "overcooked":
        definition = {"reward": "first", "observation": "own", "auto_cook": False} | definition
    if definition["family"] in ("smac", "smac-sim"):
        definition = {"random_starts": False} | definition
    if definition["family"] == "outside" and _was_on_the_package(config["env"]):
        config = config | {"env_config": config["env_config"] | {"backend": "package"}}
    model = dict(config.get("model", {}))
    if len(shape := definition.get("shape", ())) == 3:
        model["channels"] = "first" if shape[0] < shape[2] else "last"
    changed = {"novelty": novelty, "model": model, "env_definition": definition, "sources": sources}
    return config | changed | {"learner": "stock" if config.get("learner") == "stock" else "ppo"}


def _from_format_3(config: dict[str, Any]) -> dict[str, Any]:
    """Of what does not travel with a trial, only its initial weights were known."""
    config = {key: value for key, value in config.items() if key != "imports_known"}
    weights, env = config.pop("init_digest", None), config["env"]
    definition = config["env_definition"] = dict(config["env_definition"])
    definition |= ADDED_IN_FORMAT_4.get(definition["family"], {})
    if definition["family"] == "outside":
        definition["agents"] = [agent | {"actions": None} for agent in definition["agents"]]
        if _was_on_the_package(env) or env.startswith("mpe/"):
            config["adapter"] = (config.get("adapter") or {}) | {"generic": True}
    return config | {"reads": {"init_from": {INITIAL_WEIGHTS: weights}} if weights else {}, "reads_known": False}


def _has_unscaled_reals(actions: dict[str, Any]) -> bool:
    bounds = zip(actions["low"], actions["high"], strict=False)
    return any(None in (low, high) or high >= low + WIDEST_SCALED for low, high in bounds)


def _from_format_4(config: dict[str, Any]) -> dict[str, Any]:
    """Only narrow boxes were scaled, and only two of VMAS's scenarios and no MuJoCo task had published settings."""
    definition, env_config = dict(config["env_definition"]), dict(config.get("env_config", {}))
    agents = definition["agents"] if "factory" in definition else []
    if any(agent["actions"] and _has_unscaled_reals(agent["actions"]) for agent in agents):
        definition["adapter"] = definition["adapter"] | {"raw_actions": True}
        config = config | {"adapter": dict(config["adapter"] or {}) | {"raw_actions": True}}
    config = config | {"ppo": config["ppo"] | {"sum_gradients": True}}  # as shared weights always did
    for method in (config.get("learner_base") or config["learner"], config["novelty"].get("team")):
        options = METHODS_OF_FORMAT_4.get(method, {}) | config.get("estimator_config", {})
        config = config | {"estimator_config": options}
    unset = BENCHMARL.keys() - {"balance", "navigation"}
    if definition["family"] == "vmas" and definition["env_config"]["scenario"] in unset:
        env_config["benchmarl"] = False
    if definition["family"] == "smax":
        definition |= {"allies": [], "enemies": []}
    if definition["family"] == "mamujoco":
        env_config.setdefault("agent_obsk", 1)
        definition["env_config"] = {"agent_obsk": 1} | definition["env_config"]
    return config | {"env_definition": definition, "env_config": env_config}
