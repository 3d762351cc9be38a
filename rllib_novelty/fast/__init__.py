"""Faster implementations of parts of the package. `switch.py` says which, and puts them in place.

The reference code does not know of this folder, and gives the same results without it.
"""

enabled: set[str] = set()  # the parts that are in use
