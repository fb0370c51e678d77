"""The sampler for any mix of ordinal, z-score and continuous biomarkers, and for visits."""
