"""The sampler for sigmoid trajectories, which users select with progression="gradual"."""
