"""The collapsed Gibbs sampler of the Dirichlet process mixture. `sweep` orders its updates."""
