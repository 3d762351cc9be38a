"""A trial as an RLlib Algorithm. `ippo.py` has the whole iteration."""
