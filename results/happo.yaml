# HAPPO with no bonus, where the two agents have different observations and actions.
learner: happo
scheme: none
ppo.kept_wins: 0
steps: 3e6
env: mpe/simple_speaker_listener
tasks:
  Speaker and listener: {}
  Continuous speaker and listener: {env_config.continuous_actions: true}
grid_search:
  seed: [0, 1, 2]
