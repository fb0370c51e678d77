"""Disproportionality measures. Each takes `Counts` and returns a ranking of pairs."""
