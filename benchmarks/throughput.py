"""Environment steps a second on one core: this package with bonuses, against stock RLlib PPO with none.

    python benchmarks/throughput.py [CASE...]

Both sides have the same network, batch and epochs, and are timed over whole `train()` calls. On Overcooked the
stock side runs the package's own rules. Ours is timed from its second iteration on, through learning, because its
cost follows the number of distinct observations. The two take three turns, ours with a new seed each time, and the
median ratio counts.
Exits with 1 if a ratio is under its floor, or if the diagnostics take a tenth of the time.
"""

import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

import rllib_novelty
from measure import ours, ray_on_one_core, seconds
from novelty_envs.parallel import spaces_of
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.models.actor_critic import ActorCriticNetworks
from rllib_novelty.planning.experiment import trial_config
from rllib_novelty.rllib.algorithm import NoveltyAlgorithm
from rllib_novelty.rllib.config import own_module
from rllib_novelty.rllib.module import ActorCritic

SEEDS = range(3)
DIAGNOSTICS, DIAGNOSTICS_SHARE = "diagnostics", 0.1


class Case(NamedTuple):
    settings: dict[str, Any]
    iterations: int  # of ours
    floor: float
    stock: dict[str, Any]  # the stock side's settings


THROUGH_THE_ADAPTER = {
    "env": "novelty_envs:parallel_env",
    "env_config": {"name_or_map_file": "grid/pass"},
    "adapter": {"success": "info.success", "novelty_view": [0, 1], "countable": True, "max_steps": 300},
    "novelty": {"lifelong": "count", "episodic": "first-visit", "coef": 10},
    "ppo.num_envs": 128,
}
OWN_NETWORK = f"{Path(__file__).resolve().parents[1]}/examples/own_network.py:build"
PASS, SMALL_COOR, MARINES = ({"env": env} for env in ("grid/pass", "overcooked/small-coor", "smac-sim/3m"))
GRU, ROBUST, SUM = {"ppo.recurrent": True}, {"recipe": "robust"}, {"sharing": "sum"}
CASES = {
    "pass": Case(PASS, 260, 550, PASS),
    "small-coor-robust": Case(SMALL_COOR | SUM | ROBUST, 300, 80, SMALL_COOR),
    "small-coor": Case(SMALL_COOR | SUM, 300, 45, SMALL_COOR),
    "3m-robust": Case(MARINES | ROBUST, 100, 30, MARINES),
    "recurrent": Case(PASS | GRU, 4, 30, PASS | GRU),
    "own-network": Case(PASS | {"model.network": OWN_NETWORK}, 100, 50, PASS),
    "mappo": Case(PASS | {"ppo.critic": "central", "ppo.share_weights": True}, 20, 15, PASS),
    "adapter": Case(THROUGH_THE_ADAPTER, 4, 10, PASS | {"model.sines": False}),
}


def stock(trial: TrialConfig) -> Any:
    env, ppo, modules = trial.task().describe(), trial.ppo, {}
    for agent, name in enumerate(env.agents):
        parts = {
            "networks": ActorCriticNetworks(trial, env, np.random.default_rng(agent), [agent]),
        }
        modules[name] = RLModuleSpec(ActorCritic, *spaces_of(env), model_config=parts)
    spec = MultiRLModuleSpec(rl_module_specs=modules)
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


def clock_parts(algorithm: NoveltyAlgorithm) -> Counter[str]:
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
    algorithm.learner.update = clocked("learning", algorithm.learner.update)
    algorithm.diagnostics.on_train_result = clocked(DIAGNOSTICS, algorithm.diagnostics.on_train_result)
    algorithm.connectors = clocked("bonuses", algorithm.connectors)
    return spent


def yardstick(case: Case) -> Callable[[], float]:
    """A function that measures the other side's steps a second."""
    algorithm = stock(trial := trial_config(case.stock))
    return lambda: trial.batch_steps / seconds(algorithm, 1)


def compare(name: str, case: Case) -> bool:
    other, turns, parts, total = yardstick(case), [], Counter[str](), 0.0
    for seed in SEEDS:
        spent = clock_parts(algorithm := ours(case.settings | {"seed": seed}))
        taken = seconds(algorithm, case.iterations)
        turns.append((case.iterations * algorithm.trial.batch_steps / taken, other()))
        parts, total = parts + spent, total + taken
        algorithm.stop()
    ratio = statistics.median(own / theirs for own, theirs in turns)
    print(f"\n{name}: {ratio:.3g} times the other's speed, for a floor of {case.floor:g}")
    for own, theirs in turns:
        print(f"  {own:>10,.0f} against {theirs:>6,.0f} steps/s: {own / theirs:.3g}")
    parts["RLlib and metrics"] = total - parts.total()
    print("  " + ", ".join(f"{part} {share / total:.0%}" for part, share in parts.most_common()), flush=True)
    return ratio >= case.floor and parts[DIAGNOSTICS] < DIAGNOSTICS_SHARE * total


if __name__ == "__main__":
    with ray_on_one_core():
        rllib_novelty.register_envs()
        met = [compare(name, CASES[name]) for name in sys.argv[1:] or CASES]
    sys.exit(not all(met))
