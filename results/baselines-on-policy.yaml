# Those variants of the preset `baselines` that learn by PPO, and so are cheap enough for a larger budget.
extends: hard
steps: 1.5e6
variants:
  Robust: {}
  No bonus: {scheme: none, ppo.kept_wins: 0}
  SimHash: {scheme: lifelong, novelty.lifelong: simhash, ppo.kept_wins: 0}
  EOI: {recipe: eoi}
  LAIES: {recipe: laies}
  HAPPO: {learner: happo, scheme: none, ppo.kept_wins: 0, ppo.share_weights: false}
grid_search:
  seed: [0, 1, 2]
