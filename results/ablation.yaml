# The robust recipe, and the same without each of its parts. Trials stop once they are solved.
recipe: robust
stop_at_success: 0.9
variants:
  whole observations: {novelty: {lifelong: rnd, episodic: distance}}
  one critic: {ppo.bonus_critic: false}
  no value normalisation: {ppo.normalise_values: false}
grid_search:
  seed: [0, 1, 2]
