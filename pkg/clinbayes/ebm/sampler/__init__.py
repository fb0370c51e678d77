"""The MCMC samplers: one subpackage for each event type, and the code that they share."""
