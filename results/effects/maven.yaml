# MAVEN against the same learner without it, with the epsilon, the buffer and the weight that its authors have for this game.
replay.epsilon: [[0, 1], [100, 0.01]]
replay.buffer_episodes: 1000
tasks: {Ten-step matrix game: {env: "../effect_tasks.py:MatrixGame", steps: 1e5}}
variants: {With: {recipe: maven, estimator_config.mi_weight: 1}, Without: {recipe: qmix}}
grid_search: {seed: [0, 1, 2, 3, 4]}
