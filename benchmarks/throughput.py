"""Environment steps a second on one core: this package with bonuses, against stock RLlib PPO with none.

    python benchmarks/throughput.py [CASE...]

Both sides have the same network, batch and epochs, and are timed over whole `train()` calls. On Overcooked the
stock side runs the package's own rules. Ours is timed from its second iteration on, through learning, because its
cost follows the number of distinct observations. The two take turns, so that a busy machine slows both.
Exits with 1 if a ratio is under its target, or if the diagnostics take a tenth of the time.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ray.rllib.algorithms.ppo import PPOConfig

import rllib_novelty
from measure import ours, ray_on_one_core, seconds
from rllib_novelty.algorithm.config import own_module
from rllib_novelty.algorithm.ippo import IPPO
from rllib_novelty.algorithm.module import team_spec
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.experiments.trainable import trial_config

TURNS = 2
DIAGNOSTICS, DIAGNOSTICS_SHARE = "diagnostics", 0.1


class Case(NamedTuple):
    settings: dict[str, Any]
    iterations: int  # of ours
    target: float
    stock: dict[str, Any] | None = None  # the stock side's settings, where it runs the task under another name


THROUGH_THE_ADAPTER = {
    "env": "novelty_envs:parallel_env",
    "env_config": {"name_or_map_file": "grid/pass"},
    "adapter": {"success": "info.success", "novelty_view": [0, 1], "countable": True, "max_steps": 300},
    "novelty": {"lifelong": "count", "episodic": "first-visit", "coef": 10},
    "ppo.num_envs": 128,
}
OWN_NETWORK = f"{Path(__file__).resolve().parents[1]}/examples/own_network.py:build"
PASS = {"env": "grid/pass", "scheme": "hybrid"}
CASES = {
    "pass": Case(PASS, 260, 100),
    "own-network": Case(PASS | {"model.network": OWN_NETWORK}, 100, 50, stock=PASS),
    "mappo": Case(PASS | {"ppo.critic": "central", "ppo.share_weights": True}, 40, 15, stock=PASS),
    "small-coor": Case({"env": "overcooked/small-coor", "scheme": "hybrid", "sharing": "sum"}, 300, 25),
    "recurrent": Case(PASS | {"ppo.recurrent": True}, 4, 1),
    "smac-sim": Case({"env": "smac-sim/3m", "scheme": "hybrid", "sharing": "sum"}, 100, 15),
    "adapter": Case(THROUGH_THE_ADAPTER, 20, 10, stock={"env": "grid/pass", "model.sines": False}),
}


def stock(trial: TrialConfig) -> Any:
    spec, ppo = team_spec(trial), trial.ppo
    return (
        PPOConfig()
        .environment(trial.env, env_config={"backend": "package"} if "overcooked" in trial.env else {})
        .env_runners(num_env_runners=0, num_envs_per_env_runner=ppo.num_envs)
        .multi_agent(policies=set(spec.rl_module_specs), policy_mapping_fn=own_module)
        .rl_module(rl_module_spec=spec)
        .training(
            train_batch_size_per_learner=trial.batch_steps,
            minibatch_size=trial.batch_steps,
            num_epochs=ppo.epochs,
            lr=ppo.lr,
            gamma=ppo.gamma,
            lambda_=ppo.gae_lambda,
            clip_param=ppo.clip,
            entropy_coeff=ppo.entropy_coef,
            grad_clip=ppo.grad_clip,
            use_kl_loss=False,
        )
        .build_algo()
    )


def clock_parts(algorithm: IPPO) -> Counter[str]:
    """From now on, adds up the seconds in each part of an iteration."""
    spent: Counter[str] = Counter()

    def clocked(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            result = function(*args, **kwargs)
            spent[name] += time.perf_counter() - start
            return result

        return call

    algorithm.sample = clocked("sampling", algorithm.sample)
    algorithm.learner_group.update = clocked("learning", algorithm.learner_group.update)
    algorithm.diagnostics.on_train_result = clocked(DIAGNOSTICS, algorithm.diagnostics.on_train_result)
    for piece in algorithm.pipeline.connectors:
        kind = type(piece)
        piece.__class__ = type(kind.__name__, (kind,), {"__call__": clocked(kind.__name__, kind.__call__)})
    return spent


def compare(name: str, case: Case) -> bool:
    fast = ours(case.settings)
    slow, spent = stock(trial_config(case.stock or case.settings)), clock_parts(fast)
    slow.train()
    ours_seconds = stock_seconds = 0.0
    for _ in range(TURNS):
        ours_seconds += seconds(fast, case.iterations // TURNS)
        stock_seconds += seconds(slow, 1)
    ours_speed = case.iterations * fast.trial.batch_steps / ours_seconds
    stock_speed = TURNS * fast.trial.batch_steps / stock_seconds
    rows = {"stock PPO, no bonus": stock_speed, "ours": ours_speed}
    print(f"\n{name}: {case.settings}")
    for label, value in rows.items():
        print(f"  {label:<22}{value:>10,.0f} steps/s {value / stock_speed:>7.1f}x")
    print(f"  target: {case.target:g}x. An iteration of ours takes {1000 * ours_seconds / case.iterations:.0f} ms:")
    spent["RLlib and metrics"] = ours_seconds - spent.total()
    for part, share in spent.most_common():
        print(f"    {part:<22}{share / ours_seconds:>5.0%}")
    return ours_speed / stock_speed >= case.target and spent[DIAGNOSTICS] < DIAGNOSTICS_SHARE * ours_seconds


if __name__ == "__main__":
    with ray_on_one_core():
        rllib_novelty.register_envs()
        met = [compare(name, CASES[name]) for name in sys.argv[1:] or CASES]
    sys.exit(not all(met))
