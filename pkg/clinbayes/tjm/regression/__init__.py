"""The Bayesian regression of a named outcome on all other variates."""
