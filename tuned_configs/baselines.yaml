# The robust recipe and twelve other methods, on the hard exploration tasks
# The package ships runs of these: see `report --against baselines`. `--variant` and `--task` choose among them.
extends: hard
variants:
  Robust: {}
  No bonus: {scheme: none, ppo.kept_wins: 0}
  SimHash: {scheme: lifelong, novelty.lifelong: simhash, ppo.kept_wins: 0}
  EOI: {recipe: improved-eoi}
  LAIES: {recipe: laies}
  IPPO: {recipe: ippo}
  MAPPO: {recipe: mappo}
  HAPPO: {recipe: happo, ppo.share_weights: false}
  # These replay each step 32 times, and take most of the time. `--dry-run` says how much.
  VDN: {recipe: vdn}
  QMIX: {recipe: qmix}
  QPLEX: {recipe: qplex}
  CDS: {recipe: cds}
  MAVEN: {recipe: maven}
