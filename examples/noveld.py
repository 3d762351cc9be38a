"""NovelD (Zhang et al., 2021) pays for stepping from the known into the new. noveld.yaml trains with it."""

from dataclasses import replace

import numpy as np

from rllib_novelty import EstimatorSetup, Steps


class NovelD:
    """`max(RND(after) - RND(before) / 2, 0)`. Its first-visit gate is the `hybrid` scheme's episodic factor."""

    def __init__(self, setup: EstimatorSetup):
        self.rnd = setup.build("rnd")

    def score(self, steps: Steps):
        left = self.rnd.score(replace(steps, after=steps.before))
        return np.maximum(self.rnd.score(steps) - left / 2, 0)

    def learn(self, steps: Steps):
        return self.rnd.learn(steps)

    def get_state(self):
        return self.rnd.get_state()

    def set_state(self, state):
        self.rnd.set_state(state)
