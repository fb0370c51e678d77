"""The regression's named numbers. Features have an SD near 1, and coefficients are log odds."""

from enum import IntEnum


class Term(IntEnum):
    """The kinds of coefficient. Each but FIXED has a prior variance that is learned."""

    FIXED = 0
    LINEAR = 1  # a level, or a value on the standard scale
    UNTRANSFORMED = 2  # a value in its original units, where sums and differences are linear
    SMOOTH = 3
    INTERACTION = 4
    SHAPE = 5  # of the outcome's transformation
    HEAPING = 6  # the same, for one value at a time


# Priors. An SD is that of the sum over all terms of a kind, before the data rescale it.

INTERCEPT_SD = 2.5  # Gelman's weakly informative scale, for log odds
LINEAR_SD = 1.0  # a useful risk score spreads the log odds about this much
NONLINEAR_SD = 0.3  # smooth terms and interactions are usually the smaller part
LOG_SCALE_SD = 0.15  # fixed; a spread seldom varies by more than a third
SHAPE_SD = 0.3  # of the first cosine in the log slope of h; later ones are smaller
LOG_SLOPE_SD = 3.0  # wide, since a nearly deterministic outcome needs a steep h
INITIAL_SLOPE = 0.6  # makes the standardized outcome a standard logistic variable
JACOBIAN_SD = 0.7  # a coefficient of 1 makes h linear in the outcome's original units
LOG_FRAILTY_PRIOR = -0.5, 1.0  # mean and SD: between proportional hazards and proportional odds
INCOMPLETE_LOG_SCALE_SD = 0.5  # of the extra noise in a learning row that lacks a predictor
TERM_DEGREES_OF_FREEDOM = 1.0  # of the hyperprior on a kind's variance, which is therefore weak
RELEVANCE_DEGREES_OF_FREEDOM = 2.0  # of that on a predictor's, so a few may dominate

# Features.

MAX_SMOOTH_TERMS = 5  # for a predictor; each is a Gaussian radial basis function
SMOOTH_TERM_BUDGET = 300  # for all predictors, since the cost grows as the cube of the terms
SMOOTH_SPAN, SMOOTH_OVERLAP = 5.0, 0.9  # in SDs; and a function's width over their spacing
FREQUENCY_COUNT = 32  # of the random Fourier features, each a sine and a cosine
MIN_RELEVANCE = 0.3  # of the mean, so that a predictor with no main effect can still interact
TABLE_LIMIT, TABLE_STEP = 32, 1 / 64  # features are tabulated over ten SDs each way
SEGMENT_COUNT = 48  # of h, so many that the steps in a density are not visible
COSINE_COUNT = 12
POINT_HALF_WIDTH = 1e-3  # also the least noise that an outcome can have, in thirds of its SD
MAX_SAMPLED_VALUE = 1e4  # on the standard scale

# Limits.

MAX_COEFFICIENTS = 50_000  # their draws then take 320 MB

# Tuning: fitting.

EVIDENCE_TOLERANCE = 0.03  # far below the uncertainty of a log variance
PILOT_TOLERANCE = 0.3  # for the additive fit, which only guides the interactions
MAX_EVIDENCE_ITERATIONS = 50  # nearly collinear predictors can take this many
OPTIMIZER_ITERATIONS = 10  # of L-BFGS after each, preconditioned so that few are needed
WARMUP_ITERATIONS = 40  # chains start from the Laplace approximation, and only adapt a step size
MAX_ITERATIONS = 5_000  # a chain; a few hundred usually suffice
INITIAL_STEP_SIZE, TARGET_ACCEPTANCE = 0.3, 0.8
STEP_JITTER = 0.3  # avoids periodic trajectories
TRAJECTORY_LENGTH = 1.6  # a quarter period of a standard normal gives an independent draw
MAX_LEAPFROG_STEPS = 64
IMPUTATION_DRAW_COUNT = 32  # over which the features of a missing predictor are averaged

# Tuning: queries.

DRAWS_PER_MIXTURE_DRAW = 2  # the regression's draws are cheap to store and to evaluate
REPLICATE_COUNT = 2  # of the unknown predictors in each draw; a mean pools all draws
INTERVAL_REPLICATE_LIMITS = 32, 256  # for a table and one patient; each draw needs its own value
SIMULATION_THINNING = 4  # of the mixture's draws, which vary less than the particles within one
OUTLIER_THINNING = 32  # the same for a flag that only needs to tell 0.99 from less
SAMPLE_POOL_RATIO, MIN_SAMPLE_POOL = 10, 256  # particles for each value that is resampled
SAMPLE_BATCH_SIZE = 1_000  # bounds the memory of a pool
INFORMATION_GROUP_COUNT, INFORMATION_GROUP_SIZE = 48, 16  # draws that predict a synthetic patient
INFORMATION_PARTICLE_COUNT = 16  # in each half of the jackknife
INFORMATION_ROWS_PER_DRAW = 2_000  # for an interval
QUANTILE_STEP = 1e-5  # of the finite difference that gives Newton's method a density
