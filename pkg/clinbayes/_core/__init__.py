"""What the models share: argument checks, compilation, Markov chains, saved files and display."""
