# MAVEN against the same learner without it, with the settings that its authors have for this game.
# As there, one environment plays and the rewards are not standardised. Our updates follow every 50 steps, and theirs every episode.
ppo.num_envs: 1
ppo.rollout_length: 50
replay.standardise_rewards: false
replay.epsilon: [[0, 1], [100, 0.01]]
replay.buffer_episodes: 1000
tasks: {Ten-step matrix game: {env: "../effect_tasks.py:MatrixGame", steps: 1e5}}
variants: {With: {recipe: maven, estimator_config.mi_weight: 1}, Without: {recipe: qmix}}
grid_search: {seed: [0, 1, 2, 3, 4]}
