"""The random-walk proposal for a positive parameter."""

import math

from numpy.random import Generator

from clinbayes._core.jit import jit


@jit
def propose_scale_factor(step_size: float, rng: Generator) -> float:
    """A factor whose log is symmetric about 0, with an SD near `step_size`.

    It avoids exp, whose last bit differs between platforms.
    """
    step = 0.5 * step_size * rng.standard_normal()
    return (step + math.sqrt(step * step + 1)) ** 2
