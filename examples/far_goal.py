"""A task with continuous actions that rewards only a far goal: two boats must both reach the end of a canal.

    rllib-novelty train examples/far_goal.py:Canal --set steps=6e5 --grid scheme=none,hybrid

Expect `hybrid` to solve it, and no bonus seldom to get there in that time.
"""

import numpy as np
from gymnasium.spaces import Box, Tuple
from gymnasium.vector import AutoresetMode, VectorEnv

SPEED = 0.1  # of the canal's length, in a step at full throttle


class Canal(VectorEnv):
    metadata = {"autoreset_mode": AutoresetMode.DISABLED}
    single_action_space = Tuple([Box(-1, 1, (2,))] * 2)  # for each boat: along the canal, and across
    single_observation_space = Tuple([Box(0, 1, (2,))] * 2)  # its place

    def __init__(self, num_envs, max_steps=16):
        self.num_envs, self.max_steps = num_envs, max_steps
        self.places, self.time = np.zeros((2, num_envs, 2), np.float32), np.zeros(num_envs, int)

    def reset(self, *, seed=None, options=None):
        which = (options or {}).get("reset_mask", slice(None))
        self.places[:, which], self.time[which] = (0, 0.5), 0
        return tuple(self.places), {}

    def step(self, actions):
        self.time += 1
        self.places = np.clip(self.places + SPEED * np.array(actions), 0, 1)
        won = self.places[..., 0].min(axis=0) > 0.95
        return tuple(self.places), 1.0 * won, won, self.time >= self.max_steps, {"success": won}
