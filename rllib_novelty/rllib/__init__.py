"""A trial as an RLlib Algorithm. `algorithm.py` has the whole iteration."""
