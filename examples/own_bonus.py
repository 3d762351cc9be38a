"""A lifelong bonus that forgets, so that a place that was left becomes new again. See own_bonus.yaml."""

import numpy as np

from rllib_novelty import EstimatorSetup, Steps


class FadingCount:
    def __init__(self, setup: EstimatorSetup):
        self.keys_of, self.kept = setup.keys_of, setup.config.get("kept", 0.99)
        self.counts = np.zeros(4096)  # for each hash of a cell

    def score(self, steps: Steps):
        cells = self.keys_of(steps.observations).tolist()
        hashes = np.array([hash(tuple(cell)) % len(self.counts) for cell in cells])
        reached = hashes[steps.after]
        self.counts = self.kept * self.counts + np.bincount(reached[steps.valid], minlength=len(self.counts))
        return 1 / np.sqrt(self.counts[reached] + 1)

    def learn(self, steps: Steps):
        return {}

    def get_state(self):
        return {"counts": self.counts}

    def set_state(self, state):
        self.counts = state["counts"]
