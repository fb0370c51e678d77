"""From posterior draws to probabilities, means, quantiles, samples and information."""
