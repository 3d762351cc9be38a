# Train with a bonus of your own:  rllib-novelty train examples/noveld.yaml
# Expect NovelD to solve the airlock, as the built-in count does.
env: airlock.yaml
scheme: hybrid
steps: 10e6
stop_at_success: 0.9
grid_search:
  novelty.lifelong: [noveld.py:NovelD, count]
