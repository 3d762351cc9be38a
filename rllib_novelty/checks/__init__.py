"""`check`: what is wrong with an environment or a bonus, found without starting Ray."""
