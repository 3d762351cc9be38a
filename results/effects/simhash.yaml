# SimHash against the same learner without it, on sparse continuous control, as in the paper.
ppo.kept_wins: 0
tasks: {Far goal: {env: "../../examples/far_goal.py:Canal", steps: 6e5}}
variants: {With: {scheme: lifelong, novelty.lifelong: simhash}, Without: {scheme: none}}
grid_search: {seed: [0, 1, 2, 3, 4]}
