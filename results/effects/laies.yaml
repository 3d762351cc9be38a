# LAIES against the same learner without it, on the task for which its authors have a version with PPO.
ppo.share_weights: true
tasks: {"Simulated 3m, with the win alone": {env: smac-sim/3m, steps: 1e6}}
variants: {With: {recipe: laies}, Without: {recipe: robust, scheme: none, ppo.kept_wins: 0}}
grid_search: {seed: [0, 1, 2, 3, 4]}
