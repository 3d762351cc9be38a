"""A bonus for the whole team, after JIM (Toquebiau et al., 2024): reward all for a step to a newer *joint* state.

    rllib-novelty train examples/team_study.yaml

JIM takes NovelD's `max(N(next) - N(now) / 2, 0)` on the joint observation. Here N comes from counts of a hash
(Tang et al., 2017) in place of a network, and JIM's episodic factor is left out.
Expect it to solve the ladders by itself, with `scheme: none`, where plain PPO is never rewarded.
"""

import numpy as np

BITS = 18


class JointNovelty:
    def __init__(self, setup):
        self.scale, self.counts = setup.scale, np.zeros(2**BITS, np.float32)
        self.planes = setup.rng().normal(size=(setup.num_agents, setup.size, BITS)).astype(np.float32)

    def hashes(self, team, moment):
        """[time, env]: on which side of each plane the joint observation lies, `before` or `after` the step."""
        heights = sum(
            (self.scale(steps.observations) @ planes)[getattr(steps, moment)]
            for steps, planes in zip(team.steps, self.planes, strict=True)
        )
        return (heights > 0) @ (1 << np.arange(BITS))

    def score(self, team):
        now, reached = self.hashes(team, "before"), self.hashes(team, "after")
        np.add.at(self.counts, reached, 1)
        novelty_now, novelty_reached = ((self.counts[hashes] + 1) ** -0.5 for hashes in (now, reached))
        return np.broadcast_to(np.maximum(novelty_reached - novelty_now / 2, 0), team.rewards.shape)

    def learn(self, team):
        return {"joint_states": np.count_nonzero(self.counts)}

    def get_state(self):
        return {"counts": self.counts}

    def set_state(self, state):
        self.counts = state["counts"]
