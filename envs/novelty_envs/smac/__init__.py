"""SMAC's scenarios: in StarCraft II through smacv2, and in a simulator of our own."""
