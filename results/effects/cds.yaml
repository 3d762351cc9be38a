# CDS against the same learner without it.
tasks: {Pac-Men: {env: "../effect_tasks.py:PacMen", steps: 1.5e5}}
variants: {With: {recipe: cds}, Without: {learner: replay, scheme: none}}
grid_search: {seed: [0, 1, 2]}
