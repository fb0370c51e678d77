"""The machine's named numbers: priors, limits, tuning values and numerical tolerances.

Distances are on the standard scale, where a numeric variate has mean 0 and an SD near 3.
"""

import numpy as np

# Priors. Those of SDs and variances have light tails: heavy ones let one variate capture the
# components for thousands of sweeps. The book's appendix on the samplers gives the whole model.

INTERCEPT_SD = 3.0  # as wide as the standardized data
UNIT_VARIANCE = 4.0  # fixes the scale of a probit node, and of a whitened linked variate
VARIANCE_SCALE_MEAN = 10.0  # about the standardized data's own variance
VARIANCE_SCALE_BARRIER = 0.2  # a factor exp(-barrier / scale) keeps it off zero, even on ties
VARIANCE_SHAPES = 2.0 ** np.arange(3, 7)  # large, so that components have similar variances
LINKED_SHAPE_MULTIPLIER = 2.0  # one variance serves all linked variates, so it may vary less
INFLATION_PROBABILITY = 0.15  # a few components have inflated variances, to hold outliers
VARIANCE_INFLATION = 5.0
BETWEEN_COMPONENT_SD_SCALE = 0.5  # small, so that the factors explain most of a component's mean
LOADING_SCALE = 0.5  # lets an unneeded factor shrink away
MAX_FACTORS = 8  # each factor costs time in every sweep, and more are seldom used
CONCENTRATION_POWER = 3  # alpha^3 is uniform, which favours many components
DEGREES_OF_FREEDOM_RANGE = 2.0, 128.0  # log-uniform; larger values shrink correlations to zero
PRECISION_BARRIER = 0.05  # added to each linked sum of squares, so no variate determines another
PRECISION_NUGGET = 1e-4  # and this much for each row, to exceed float32's rounding error
SHIFT_VARIANCE_RATE = 0.002  # small, so that shifts vanish where the factors suffice
CUTPOINT_BASE_SHAPE = 0.5  # Jeffreys's, so that a value's interval can be nearly empty
CUTPOINT_CONCENTRATION_RANGE = 1.0, 1024.0  # log-uniform, from free to evenly spaced cutpoints

# Limits. Beyond these, a fit or a query would exhaust a laptop's memory or take hours.

MAX_ROWS = 1_000_000
MAX_VARIATES = 1_000
MAX_CELLS = 20_000_000
MAX_NOMINAL_LEVELS = 2_000  # over all variates
MAX_COMPONENTS = 1_024
MAX_INFORMATION_SAMPLES = 2_000_000
PRIOR_DRAW_LIMITS = 20, 100_000  # fewer draws give no usable interval
MAX_MAGNITUDE = 1e100  # squares of values, and of their reciprocals, stay finite
MAX_LISTED_VALUES = 200  # a numeric variate with more values has no list of levels
MIN_LISTED_PROBABILITY = 0.9  # `predict` renormalizes over listed values, which must hold this much
MAX_EXTRAPOLATED_PROBABILITY = 0.01  # with more of it beyond follow-up, a mean is withheld

# Tuning: column types, rounding and bounds.

MAX_DISPLAYED_LEVELS = 6  # fits a row of `describe`
FREE_TEXT_MIN_SPACES = 3  # category labels seldom average four words
FREE_TEXT_MIN_DISTINCT = 10, 0.3  # a count and a proportion of rows; categories repeat more
GRID_TOLERANCE = 1e-3  # of a step: the error that float32 storage or a change of unit may add
MAX_STEP_DIVISOR = 20  # a sparse sample's smallest difference may span this many steps
STEP_DECIMAL_COUNT = 5  # powers of ten tried as steps, from the smallest difference down
MAX_GRID_SIZE = 1e6  # a finer grid is indistinguishable from a continuous variate
PILE_UP_MIN_PROPORTION = 0.01  # a floor or ceiling holds this much of the rows,
PILE_UP_MIN_RATIO = 3  # and this many times the rows of each of its three neighbours
SHORT_SCALE_STEPS = 12  # ratings span fewer steps than this
# A tail is truncated if this many rows were expected beyond its end, and there are none. By chance
# that has probability exp(-3), or 5%, at the threshold, and the estimates are conservative.
MIN_EXPECTED_TAIL_ROWS = 3.0
MIN_EXPECTED_TAIL_ROWS_FROM_ONE = 1.0  # ratings usually start at 1, and counts seldom do
USUAL_RANGE_MARGIN = 1 / 3  # of the observed range, added at each end,
USUAL_RANGE_SMALL_SAMPLE_MARGIN = 30  # with this over n^1.5, since a small sample misses the tails
ZERO_CLEARANCE_STEPS = 3  # a minimum further than this from zero shows that zero does not occur
MAX_NEGATIVE_TIME_PROPORTION = 0.05  # with more, a censored variate is taken to be signed
NEGLIGIBLE_TAIL_DISTANCE = 15  # five SDs: no probability would accumulate at a bound so far away

# Tuning: transforms and knots.

STANDARD_SD = 3
STANDARD_IQR = 4.266  # that of a normal with variance 10
MIN_IQR_TO_SD_RATIO = 0.7  # ties can make the IQR nearly zero
QUANTILE_RESOLUTION = 1 / 32  # of the spread: finer than a quantile's sampling error
MAX_QUANTILE_PLOT_POINTS = 400  # more would not change the choice of transform
MIN_QUANTILE_PLOT_POINTS = 8  # fewer distinct values cannot show skew
TIME_WIDTH_RATIOS = 0, 2, 1, 1 / 2, 1 / 4, 1 / 8  # of the mean event time; 0 is the logarithm
MIN_BEND_WIDTH = 1 / 32  # of the SD; with a sharper bend at zero, sampled values would underflow
LINEAR_TAIL_MARGIN = 2  # a transform turns linear this far beyond the data
MAX_COARSE_VALUES = 16  # with so few values, cutpoints are learned and masses are tabulated
MIN_ROWS_PER_COARSE_VALUE = 4  # fewer rows cannot locate the cutpoints
MAX_HEAPED_VALUES = 48  # with more values, learned cutpoints mix too slowly
MIN_ROWS_PER_HEAPED_VALUE = 12  # with fewer, sampling noise resembles heaping
MIN_HEAPING_DIVERGENCE = 0.15  # nats a row by which one normal must misfit heaped values
MAX_KNOT_SPAN_STEPS = 10_000  # between the outer knots, so that inner ones stay distinct
MIN_TAIL_STEPS = 4  # an outer knot is at least this far out, so it does not locate a rare extreme

# Tuning: linking.

MAX_LINKED_VARIATES = 150  # their cost grows as the square of this
MAX_GROUPS = 4  # each level of the grouping variate is another copy of every component
LINKING_MAX_ROWS = 10_000  # enough to estimate correlations to 0.01
LINKING_BIN_COUNT = 16  # of the histogram that measures non-normality
LINKING_RIDGE = 0.1  # times variates over rows: keeps a wide table's correlations invertible
MIN_LINK_GAIN = 0.01  # nats a row; less does not repay the cost of linking
STRONG_LINK_GAIN = 1.2  # nats a row, or 91% of the variance: components cannot follow that
MIN_SUPPRESSOR_GAIN = 0.03  # nats a row about the group that only a joint model can recover
MIN_LINKED_PROPORTION = 0.6  # if this much of a table is correlated, weak links are used too
MIN_GROUP_Z_SCORE = 3.0  # chance seldom gives one of several candidates this much

# Tuning: size and length of a run.

DEFAULT_COMPONENTS = 64, 128, 256  # occupied components grow slowly with the rows
MEDIUM_TABLE_ROWS, LARGE_TABLE_ROWS = 1_000, 10_000  # where the default doubles
WIDE_TABLE_VARIATES = 21  # more unlinked variates than this need the medium number too
MAX_OCCUPIED_PROPORTION = 0.9  # above this, the truncation of the mixture affects results
MIN_CONCENTRATION_LIMIT = 24.0  # the prior's upper limit, or a quarter of the components if more
MONITORED_ROW_COUNT = 8  # two quantities each; more would make a chance failure of R-hat likely
WARMUP_SWEEPS = 300  # surplus initial components have emptied by then
MIN_SWEEPS = 2_000  # before the first convergence check
SPARSE_ROWS_PER_VARIATE = 30  # with fewer, few draws explain a new patient, so runs are longer,
MAX_SPARSE_MULTIPLIER = 4  # by up to this factor
CHAIN_BUDGET_CELLS = 2e9  # cells that a chain visits by default: about half a minute
DEFAULT_SWEEP_LIMITS = 1_000, 400_000  # for very large and very small tables
ROW_COST_CELLS, PARAMETER_COST_CELLS = 8, 10  # a sweep's other costs, in cell visits
MAX_STORED_NUMBERS = 2.5e7  # keeps a model near 200 MB at most
STORED_DRAW_LIMITS = 400, 4_000  # a chain; more would slow queries and add little precision
# An interval needs fewer draws than a mean. An odd period survives the halving of draws.
POSTERIOR_DRAW_PERIOD = 3
MIN_DRAWS_FOR_PERIOD = 1_500  # a chain; with fewer, every draw is kept
THINNING_ERROR = 0.004  # the RMS error that discarding draws may add to a probability
THINNING_PATIENT_COUNT = 128  # synthetic patients on whom that error is measured

# Tuning: the sampler. None of these changes the posterior.

# SDs of the random-walk Metropolis proposals, each on the log scale.
CONCENTRATION_STEP = 0.4
BETWEEN_COMPONENT_SD_STEP = 0.7
NODE_SCALE_STEP = 0.2
DEGREES_OF_FREEDOM_STEP = 0.4
CUTPOINT_CONCENTRATION_STEP = 1.0
CUTPOINT_STEP_VARIANCE = 4.0  # over the rows in an interval, as a log proportion's variance is
OVERRELAXATION = 0.8  # moves factors and loadings about twice as far as independent draws
COMPONENT_WINDOW = 16  # the occupied count stays in a window this wide during one sweep
ROUNDED_UPDATE_PERIOD = 16  # sweeps; the latent values of rounded cells hardly slow the chain
MIN_WIDE_INTERVAL = 1.0  # on the standard scale; a narrower cell's latent value hardly matters
MIN_GAMMA_DRAW = 1e-12  # a variance divides by it
FLOAT32_BLOCK_ROWS = 64  # summed in float32 before the sum moves to float64
# A chain starts with many components, since surplus ones empty faster than new ones form.
INITIAL_ROWS_PER_COMPONENT = 4
INITIAL_DEGREES_OF_FREEDOM = 8.0  # this and the next are mid-range on the log scale
INITIAL_CUTPOINT_CONCENTRATION = 32.0
# A recorded draw omits most empty components lighter than half a row of a table this much longer.
EMPTY_WEIGHT_EXTRA_ROWS = 200
EMPTY_COMPONENTS_PER_ROW = 1.5  # in a Rao-Blackwellized draw, for each row's worth of prior weight
MIN_LOG_PROBABILITY = -87.0  # keeps a recorded probability above zero in float32

# Tuning: outliers and disclosure.

OUTLIER_DRAW_COUNT = 32  # enough for the population's mean and covariance
OUTLIER_DISTANCE_MARGIN = 3  # times the largest squared distance of a learning row,
OUTLIER_DISTANCE_RESOLUTION = 10  # which is rounded up so that it does not identify that row
MAX_NEW_COMPONENT_PROBABILITY = 0.99  # above this, no learning row resembles the patient
ISOLATION_DISTANCE = 9.0  # three SDs: values so isolated get a component that reveals them

# Tuning: queries.

BLOCK_ELEMENTS = 4_000_000  # 32 MB for each intermediate array
MAX_BLOCK_ROWS = 1_024  # keeps a tile within the cache
TILE_ELEMENTS = 65_536  # a tile of components fits the L2 cache and amortizes the Python calls
MIN_TILE_COMPONENTS = 256  # shorter loops vectorize poorly
POOLED_DRAW_COUNT = 8  # draws summed together when only the total is needed
GHK_REPLICATES = 8  # of a simulated row, so that simulation adds little noise to its draws
LINKED_PROPOSAL_COUNT = 32  # Metropolis steps for a sample given several linked ranges
MAX_POINT_WIDTH_RATIO = 3  # a linked cell up to this many times the usual width counts as a point
MAX_ENUMERATED_MEAN_LEVELS = 32  # with more levels, quadrature is quicker than a sum
QUADRATURE_NODE_COUNT = 128  # cells over a range, for a conditional mean
QUADRATURE_BATCH_ROWS = 16  # each row takes an array of draws by cells
QUANTILE_START_COMPONENTS = 256  # a subsample's quantile is usually two Halley steps from exact
CURVE_POINT_COUNT = 101  # smooth on a page
CURVE_QUANTILES = np.array([0.005, 0.995])  # the default extent of a curve
MAX_DISCRETE_CURVE_POINTS = 20  # more are drawn as a line
INFORMATION_SAMPLES = 46_000  # gives a Monte Carlo error under 0.001 Sh
INFORMATION_GROUP_SIZE = 12  # draws that predict each synthetic patient
INFORMATION_MAX_DRAWS = 2_500  # adjacent draws are so alike that more would add only time
INFORMATION_BATCH_ROWS = 4_000  # synthetic patients in one parallel job
INFORMATION_MAX_SUMMED_LEVELS = 24  # with more, sampling the outcome is quicker than summing
NEGLIGIBLE_ROUNDING_WIDTH = 0.4  # hides under 1% of a predictor's information
INTERVAL_DRAW_COUNT, INTERVAL_ROWS_PER_DRAW = 200, 600  # for an information query's interval
INTERVAL_JOB_COUNT = 8  # fixed, so that the result does not depend on the thread count

# Tuning: prognosis.

MAX_CHANCE_ALIGNMENT = 1e-6  # a column aligned less probably with censoring belongs to the outcome
MIN_KNOWN_CAUSE_PROPORTION = 0.5  # of the uncensored rows, in a column of causes
RISK_GROUP_COUNT = 5  # a table of a few hundred rows leaves deciles too few events
MAX_EXACT_PREDICTORS = 10  # Shapley values then take 1,024 subsets
PERMUTATION_PAIR_COUNT = 32  # with 17 predictors, about as many subsets
MAX_PERMUTATION_PAIRS = 10_000
MAX_IMPUTATIONS = 1_000
MAX_LOG_ODDS = 30.0  # beyond this, 1 - probability is mostly rounding error

# Numerical tolerances.

TINY = 1e-300  # a floor under probabilities that keeps logarithms and ratios finite
ENCODING_DECIMALS = 8  # erases last-bit differences between platforms before they reach a chain
BOUND_TOLERANCE = 1e-6  # relative: float32 storage moves a value at a bound by less than this
MAX_POINT_MAGNITUDE = 1e6  # keeps the log density of a linked point finite
MAX_STANDARD_VALUE = 1e9  # a finite substitute for infinity in brackets and distances
NEGLIGIBLE_WEIGHT = 1e-12  # a lighter component cannot move a quantile
MIN_EXPONENT = -600.0  # products of smaller terms would be subnormal, which is very slow
