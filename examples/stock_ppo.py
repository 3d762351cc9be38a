"""Add the hybrid bonus to an ordinary RLlib config:  python examples/stock_ppo.py [SCHEME]

Expect a success rate of over 0.9 within 60,000 steps. With `none` it stays near 0.
"""

import sys

import ray
from own_env import Ladders
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune import register_env

from rllib_novelty import add_novelty

ray.init(include_dashboard=False)
register_env("ladders", lambda env_config: ParallelPettingZooEnv(Ladders(rungs=14)))
config = (
    PPOConfig()
    .environment("ladders")
    .env_runners(
        num_env_runners=0,
        num_envs_per_env_runner=16,
        env_to_module_connector=lambda env, spaces, device: FlattenObservations(multi_agent=True),
    )
    .multi_agent(policies={"left", "right"}, policy_mapping_fn=lambda agent, *args, **kwargs: agent)
    .rl_module(model_config={"fcnet_hiddens": [32]})
    .training(train_batch_size_per_learner=1600, minibatch_size=800, num_epochs=5, lr=0.01, vf_clip_param=1e4)
    .debugging(seed=0)
)

novelty = {"lifelong": "count", "episodic": "first-visit"}
add_novelty(config, scheme=sys.argv[1] if sys.argv[1:] else "hybrid", novelty=novelty, adapter={"countable": True})

algorithm, steps, success = config.build_algo(), 0, 0.0
while steps < 60_000 and success <= 0.9:
    sampled = algorithm.train()["env_runners"]
    steps, success = sampled["num_env_steps_sampled_lifetime"], sampled["success_rate"]
    print(f"{steps:.0f} steps: success {success:.2f}")
algorithm.stop()
