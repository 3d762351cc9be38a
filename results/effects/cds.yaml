# CDS against the same learner without it.
tasks: {Pac-Men: {env: "../effect_tasks.py:PacMen", steps: 1.5e5}}
variants: {With: {recipe: cds}, Without: {recipe: qplex, replay.buffer: prioritised}}
grid_search: {seed: [0, 1, 2, 3, 4]}
