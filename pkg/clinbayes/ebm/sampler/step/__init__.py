"""The sampler for two-state events, which users select with progression="sudden"."""
