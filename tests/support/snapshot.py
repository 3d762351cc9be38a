"""Short runs whose figures are recorded in data/snapshot.json. Run this file to record them again.

They show that a change to the code has moved no number. Record again only with a change that is meant to.
"""

import json

import numpy as np

from cases import DATA, KITCHEN, ROOT, SMALL, figures
from rllib_novelty import build_algorithm

FILE = DATA / "snapshot.json"
TASKS = {
    "grid": {},
    "kitchen": KITCHEN,
    "battle": {"env": "smac-sim/3m", "env_config.reward": "shaped"},
    "outside": {"env": "own_code:Shifts"},
}
CASES = {
    f"{task}, {recipe}": keys | {"recipe": recipe} for task, keys in TASKS.items() for recipe in ("paper", "robust")
}
CASES |= {
    "MAPPO": TASKS["battle"] | {"ppo.critic": "central", "ppo.share_weights": True},
    "GRU": {"ppo.recurrent": True, "evaluation": {"every": 400, "episodes": 4}},
    "GRU, robust": TASKS["battle"] | {"ppo.recurrent": True, "model.memory": "gru", "recipe": "robust"},
    "mace, counted": {"sharing": "mace"},
    "mace, learned": KITCHEN | {"sharing": "mace"},
}
AS_RECORDED = {"ppo.bonus_critic_recedes": False, "ppo.minibatches": 1, "ppo.lr": 7e-4, "ppo.kept_wins": 0}
CASES = {name: SMALL | keys | AS_RECORDED for name, keys in CASES.items()}

# With today's defaults, but for the size of a batch.
FORAGING, SHARED = {"env": "Foraging-6x6-2p-2f-v3"}, {"ppo.share_weights": True}
WAREHOUSE, BATTLE = {"env": "rware-tiny-4ag-v2"}, {"env": "smac-sim/2s3z", "env_config.reward": "shaped"}
PQN, GRU = {"learner": "pqn"}, {"ppo.recurrent": True, "model.memory": "gru"}
REPLAY = {"learner": "replay", "replay.batch_episodes": 4}
SPREAD = {"env": "mpe/simple_spread", "env_config.continuous_actions": True}
BY_DEFAULT = {
    "PPO, Pass": {"env": "grid/pass"},
    "PPO, foraging": FORAGING,
    "PPO, warehouse, shared": WAREHOUSE | SHARED,
    "PPO, speaker and listener, shared": {"env": "mpe/simple_speaker_listener"} | SHARED,
    "PPO, battle, by type": BATTLE | {"ppo.share_weights": "type"},
    "PPO, battle, shared GRU": BATTLE | SHARED | GRU,
    "PPO, battle, shared minimal GRU": BATTLE | SHARED | {"ppo.recurrent": True, "ppo.chunk_length": 5},
    "MAPPO, battle": BATTLE | SHARED | {"ppo.critic": "state", "ppo.team_critic": False},
    "PQN, foraging": FORAGING | PQN,
    "PQN, warehouse, no mixer": WAREHOUSE | PQN | SHARED | {"pqn.mixer": "none"},
    "PQN, battle, QMIX": BATTLE | PQN | SHARED | {"pqn.mixer": "qmix"},
    "PQN, foraging, shared GRU": FORAGING | PQN | SHARED | GRU,
    "HAPPO, speaker and listener": {"env": "mpe/simple_speaker_listener", "learner": "happo"},
    "QMIX with replay, foraging": FORAGING | REPLAY,
    "Q-learning with replay, no mixer": FORAGING | REPLAY | {"replay.mixer": "none", "ppo.share_weights": False},
    "CDS, foraging": FORAGING | {"recipe": "cds", "replay.batch_episodes": 4},
    "MAVEN, foraging": FORAGING | {"recipe": "maven", "replay.batch_episodes": 4},
    "PPO, continuous": SPREAD,
    "PPO, continuous, shared minimal GRU": SPREAD | SHARED | {"ppo.recurrent": True},
    "HAPPO, continuous, GRU": SPREAD | GRU | {"learner": "happo"},
    "MAPPO, SMAX, team critic with a memory": {"env": "smax/3m", "ppo.critic": "state"} | SHARED | GRU,
    "PPO, a term on each actor": BATTLE
    | SHARED
    | {"ppo.extra_loss": f"{ROOT}/examples/diversity_loss.py:diversity"},
}
CASES |= {name: keys | {"ppo.num_envs": 8, "ppo.rollout_length": 25} for name, keys in BY_DEFAULT.items()}
CASES |= {name: keys | {"ppo.sum_gradients": True} for name, keys in CASES.items() if "ppo.share_weights" in keys}
# SOAP amplifies rounding, so its numbers would hold on one kind of processor only.
OF_PPO = [name for name in CASES if not name.startswith(("PQN", "Q", "CDS", "MAVEN"))]
CASES |= {name: CASES[name] | {"ppo.optimiser": "adam"} for name in OF_PPO}
CASES["kitchen, robust, own novelty"] = CASES["kitchen, robust"] | {"novelty.observation": "own"}
ITERATIONS = 3


def measured(algorithm):
    """Each figure's values over the iterations, and the size of each array of weights at the end."""
    rows = figures(algorithm, ITERATIONS)
    found = {name: [row[name] for row in rows] for name in rows[0]}
    for module, arrays in algorithm.get_weights().items():
        found |= {f"{module}/{name}": [np.abs(array).sum()] for name, array in arrays.items()}
    return {name: [float(f"{value:.6g}") for value in values] for name, values in found.items()}


def assert_as_recorded(case):
    found = measured(build_algorithm(CASES[case]))
    for name, recorded in json.loads(FILE.read_text())[case].items():
        np.testing.assert_allclose(found[name], recorded, rtol=1e-3, atol=2e-5, err_msg=name)


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(measured(build_algorithm(keys)))}" for name, keys in CASES.items()]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
