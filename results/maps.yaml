# Maps that had no part in choosing the adaptive bonus's setting.
steps: 10e6
grid_search:
  env: [../examples/airlock.yaml, maps/closet.yaml, maps/field.yaml, maps/switchback.yaml, maps/trio.yaml]
  scheme: [hybrid, adaptive]
  seed: [0, 1, 2]
