"""The networks, the action distributions, and the policies that act with them."""
