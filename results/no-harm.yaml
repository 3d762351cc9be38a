# The robust recipe against the same learner with no bonus, for tasks that need none.
recipe: robust
grid_search:
  scheme: [none, hybrid]
  seed: [0, 1, 2]
