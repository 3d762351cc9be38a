# The improved EOI against the same learner without it.
ppo.share_weights: true
tasks: {Pac-Men: {env: "../effect_tasks.py:PacMen", steps: 5e5}}
variants: {With: {recipe: improved-eoi}, Without: {scheme: none, ppo.kept_wins: 0}}
grid_search: {seed: [0, 1, 2, 3, 4]}
