"""From a table to typed columns, encoded cells and the arrays that the sampler takes."""
