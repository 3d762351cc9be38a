# The robust recipe on the evaluation's seeds. Trials stop once they are solved.
recipe: robust
stop_at_success: 0.9
grid_search:
  seed: [0, 1, 2, 3, 4]
