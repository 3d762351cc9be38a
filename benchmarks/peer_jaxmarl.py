"""JaxMARL's IPPO baseline, in its own Python. After each iteration it prints a line, as peer_mava.py does.

    python peer_jaxmarl.py CHECKOUT mpe|overcooked|smax/NAME matched|own SEED

Its seconds start at the end of the first iteration, which compiles. For SMAX a line has the win rate too.
"""

import importlib
import json
import sys
import time
from pathlib import Path

import distrax
import flax.linen as nn
import jax
from jaxmarl.environments.overcooked import overcooked_layouts
from omegaconf import OmegaConf

SPREADS_AGENTS = 3  # JaxMARL's wrapper for the particle tasks multiplies each return by this


class FeedForward(nn.Module):
    """The baseline for SMAX has only a GRU. This has the same call, and two layers of 64 for each output."""

    action_dim: int
    config: dict

    @nn.compact
    def __call__(self, memory, inputs):
        observations, _, allowed = inputs
        rows, results = observations.reshape(-1, observations.shape[-1]), []
        for width in (self.action_dim, 1):
            network = nn.Sequential([nn.Dense(64), nn.relu, nn.Dense(64), nn.relu, nn.Dense(width)])
            results.append(network(rows).reshape(*observations.shape[:-1], width))
        return memory, distrax.Categorical(results[0] - 1e10 * (1 - allowed)), results[1][..., 0]


class Log:
    """In place of wandb, which the baselines call once an iteration."""

    def __init__(self, batch: int, factor: int) -> None:
        """The logged returns are `factor` times an agent's."""
        self._batch, self._factor, self._steps, self._start = batch, factor, 0, None

    def log(self, figures: dict) -> None:
        self._steps, self._start = self._steps + self._batch, self._start or time.process_time()
        line = {"seconds": time.process_time() - self._start, "steps": self._steps}
        line["return"] = (
            float(figures.get("returned_episode_returns", figures.get("returns", "nan"))) / self._factor
        )
        print(
            json.dumps(line | ({"wins": float(figures["win_rate"])} if "win_rate" in figures else {})), flush=True
        )


if __name__ == "__main__":
    folder, (task, _, scenario) = Path(sys.argv[1], "baselines/IPPO"), sys.argv[2].partition("/")
    script = "ippo_rnn_smax" if task == "smax" else f"ippo_ff_{task}"
    config = OmegaConf.to_container(OmegaConf.load(folder / f"config/{script}.yaml")) | {"MAP_NAME": scenario}
    if is_matched := sys.argv[3] == "matched":
        config |= {"NUM_ENVS": 32, "NUM_STEPS": 300, "UPDATE_EPOCHS": 10, "NUM_MINIBATCHES": 1}
        config |= {"ACTIVATION": "relu", "GRU_HIDDEN_DIM": 2}
    if task == "overcooked":
        config["ENV_KWARGS"]["layout"] = overcooked_layouts["cramped_room"]
    sys.modules["wandb"] = Log(config["NUM_ENVS"] * config["NUM_STEPS"], SPREADS_AGENTS if task == "mpe" else 1)
    sys.path.insert(0, str(folder))
    baseline = importlib.import_module(script)
    if is_matched:
        baseline.ActorCriticRNN = FeedForward
    jax.block_until_ready(jax.jit(baseline.make_train(config))(jax.random.PRNGKey(int(sys.argv[4]))))
    jax.effects_barrier()
