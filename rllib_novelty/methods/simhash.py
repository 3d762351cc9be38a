"""SimHash (Tang et al., 2017): count observations by their hash, so that similar ones share a count.

code(o) = sign(A @ o), for a fixed Gaussian matrix A with BITS rows
novelty = 1 / sqrt(n(code(o)))
"""

from typing import Any

import numpy as np

from rllib_novelty import EstimatorSetup, Steps

BITS = 32  # at most. Fewer make a coarser hash


class SimHash:
    def __init__(self, setup: EstimatorSetup) -> None:
        self.scale = setup.scale
        self.planes = setup.rng().normal(size=(setup.size, BITS)).astype(np.float32)
        self.codes, self.counts = np.zeros((2, 0), np.uint32)  # of all that has been reached, in the codes' order

    def score(self, steps: Steps) -> np.ndarray:
        """The whole batch is counted before any of it is looked up, as in the paper."""
        of_rows = (self.scale(steps.observations) @ self.planes > 0) @ (1 << np.arange(BITS, dtype=np.uint32))
        reached, numbers, visits = np.unique(
            of_rows[steps.after[steps.valid]], return_inverse=True, return_counts=True
        )

        places = np.searchsorted(self.codes, reached)
        is_new = np.append(self.codes, -1)[places] != reached
        self.codes = np.insert(self.codes, places[is_new], reached[is_new])
        self.counts = np.insert(self.counts, places[is_new], 0)
        places = np.searchsorted(self.codes, reached)
        self.counts[places] += visits.astype(np.uint32)

        novelty = np.zeros(steps.after.shape, np.float32)
        novelty[steps.valid] = self.counts[places][numbers] ** -0.5
        return novelty

    def learn(self, steps: Steps) -> dict[str, float]:
        return {}

    def get_state(self) -> dict[str, Any]:
        return {"codes": self.codes.copy(), "counts": self.counts.copy()}

    def set_state(self, state: dict[str, Any]) -> None:
        self.codes, self.counts = state["codes"].astype(np.uint32), state["counts"].astype(np.uint32)
