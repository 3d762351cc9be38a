# Visit maps on NarrowCorridor, early and late.
env: grid/pass-narrow-corridor
sharing: local
grid_search:
  scheme: [lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
