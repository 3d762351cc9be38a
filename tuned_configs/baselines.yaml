# The published methods, the robust recipe and no bonus, on the hard exploration tasks
# To add your method, write a file with `extends: baselines` and one more variant, and give it the same --out.
# QMIX, CDS and MAVEN replay each step 16 times, and take most of the time. `--dry-run` says how much.
extends: hard
variants:
  Robust: {}
  No bonus: {scheme: none, ppo.kept_wins: 0}
  SimHash: {scheme: lifelong, novelty.lifelong: simhash, ppo.kept_wins: 0}
  EOI: {recipe: eoi}
  LAIES: {recipe: laies}
  HAPPO: {learner: happo, scheme: none, ppo.kept_wins: 0, ppo.share_weights: false}
  QMIX: {learner: replay, scheme: none}
  CDS: {recipe: cds}
  MAVEN: {recipe: maven}
grid_search:
  seed: [0, 1, 2]
