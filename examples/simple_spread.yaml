# mpe2's simple_spread, unchanged:  pip install mpe2; rllib-novelty train examples/simple_spread.yaml
# Its reward is dense. Expect the return to rise from random play's -26 to about -22.
env: mpe2.simple_spread_v4:parallel_env
steps: 1e5
