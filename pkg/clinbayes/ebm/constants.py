"""The priors, tuning values and limits of the event-based model.

Priors define the posterior. Tuning values affect only how efficiently it is estimated. Limits
bound the input and the arithmetic. Measurements are on the standardized scale throughout.
"""

# Priors: every event type

OUTLIER_SCALE = 1.5  # of the Cauchy outlier density, which must be wider than the cohort's SD of 1
OUTLIER_RATE_PRIOR = (0.5, 100.0)  # Beta; one value in 200, and possibly none

# Priors: step events

NORMAL_MEAN_PRIOR_VARIANCE = 4.0  # covers the whole standardized cohort
NORMAL_VARIANCE_PRIOR_DF = 1.0  # scaled inverse chi-squared, with the weight of one observation
NORMAL_VARIANCE_PRIOR_SCALE = 0.3**2  # controls vary less than the cohort does
# The abnormal distribution's prior is a mixture of small, medium and large effects. Without the
# first, a weak biomarker would be placed last, where no data can contradict a large effect.
EFFECT_WEIGHTS = (0.15, 0.7, 0.15)
EFFECT_VARIANCE_RATIOS = (0.5**2, 2.5**2, 4.0**2)  # of the mean shift, over the abnormal variance
EFFECT_DFS = (10.0, 2.5, 1.0)  # a larger effect may also change the variance more
# Stage frequencies have an equal mixture of Dirichlet priors: symmetric ones, and ones that peak
# at the middle stages, where most patients are diagnosed.
SYMMETRIC_CONCENTRATIONS = (1, 2, 4, 12, 32)
PEAK_CONCENTRATIONS = (3, 6, 12)
# Beta. If no patient could be at stage 0, a weak biomarker would be placed first to absorb them.
MISDIAGNOSIS_RATE_PRIOR = (0.3, 50.0)

# Priors: sigmoid events. A pair is the mean and SD of a normal prior; midpoints are uniform.

CURVE_MEAN_PRIOR = (0.0, 2.0)  # covers the whole standardized cohort
LOG_SD_PRIOR = (-0.5, 1.0)  # controls vary less than the cohort does
LOG_WIDTH_PRIOR = (-2.7, 0.4)  # from 10% to 90% of the change takes about 0.3 of the time axis
LOG_SHAPE_PRIOR = (0.3, 0.4)  # of the Beta distribution of times; keeps patients spread out
# Cauchy priors, each multiplied by a wide normal density that makes its tails light.
LOG_SD_RATIO_SCALE, LOG_SD_RATIO_TAPER = 0.08, (0.0, 0.7)
SHIFT_SCALE, SHIFT_TAPER = 2.5, (0.0, 3.0)  # the scale is in SDs of the normal distribution
ONSET_SD = 0.04  # about half the grid spacing; with less, steep curves align to the grid points
COARSE_TIME_COUNT, FINE_TIME_COUNT = 12, 24  # grid sizes, roughly one time for each event
MAX_COARSE_GRID_BIOMARKERS = 15

# Priors: ordinal biomarkers and repeat visits

# Dirichlet, of the correct level. A level at distance d has 1 / d, so a sensitivity is Beta(3, 1).
CORRECT_LEVEL_CONCENTRATION = 3.0
LOG_DURATION_SD = 1.0  # about their mean: most stages are within a factor of 7 of the typical one
MEAN_LOG_DURATION_SD = 2.0  # about the log of the longest gap between visits
MIN_DURATION_FRACTION = 1e-3  # of that gap; bounds the cost of a transition matrix

# Tuning: preprocessing

MAX_INFERRED_LEVELS, MIN_VALUES_PER_LEVEL = 5, 4  # such a numeric biomarker is a rating
DIRECTION_Z_MARGIN = 2.0  # a late symptom's difference from the controls can be below noise
GAP_RESOLUTION = 0.1  # gaps within about 5% of their group's mean share a transition matrix
TRIM_DIVISOR = 20  # the central range excludes this fraction, inverted, of values at each end
TRIM_RANGE_MULTIPLE = 3  # values this many central ranges outside it would dominate an SD
LOG_CURVATURES = (0.0, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 1.1)  # from no skew to strongly log-normal
LOG_KNOT = 0.25  # the shifted log is linear below this argument, so its domain is unbounded
SKEW_LOG_LIKELIHOOD_RATIO = 3.3  # normal controls exceed it about once in a hundred cohorts
MIXTURE_SKEW_LOG_LIKELIHOOD_RATIO = 1.5 * SKEW_LOG_LIKELIHOOD_RATIO  # a less reliable test
SMALL_CONTROL_COUNT = 60  # with fewer controls, the test for skew has little power
DOMAIN_QUANTILES = (0.03, 0.97)  # these must lie near the log's domain; the rest may be outliers
MIN_LOG_ARGUMENT_OFFSET = -1.1  # the domain ends at -1
SKEW_EM_ITERATIONS = 8  # enough to rank the curvatures
QUANTILE_RESOLUTION = 1 / 32  # of the IQR: finer than the sampling error of a quantile
HUBER_SCALE_UPDATES = 2  # the first scale, from least squares, is inflated by outliers
HUBER_THRESHOLD = 2  # in median absolute residuals: 1.35 SDs, for 95% efficiency
QUANTIZATION_SD_RANGE = (0.02, 0.3)  # stops a density collapsing on ties, without hiding an effect
MAX_FEW_LEVELS = 10  # with more values, a numeric covariate is likely to be a rounded quantity
SMOOTH_DEGREE = 3  # a polynomial that follows a quantity's curved effect, but not arbitrary codes
STRICT_SIGNIFICANCE_LEVEL = 1e-4  # where a false positive would reject a valid covariate

# Tuning: initialization and model selection

INITIAL_EM_ITERATIONS = 5  # starting values need only be approximate
MIN_INITIAL_SD = 0.1  # controls may be tied at a ceiling
INITIAL_RATE = 0.01  # of outliers and misdiagnoses; near the prior means
INITIAL_ORDER_SD, INITIAL_SUBTYPE_ORDER_SD = 0.1, 0.3  # subtypes need more dispersed starts
INITIAL_MIDPOINT_MARGIN = 0.1  # keeps the perturbed midpoints inside (0, 1)
MAX_INITIAL_INLIER = 8  # a larger standardized value starts as an outlier
CANDIDATE_COUNT, CANDIDATE_SWEEPS = 4, 80  # one order has few modes
# Too few subtypes can combine the true orders in many ways, and few starts reach the best mode.
INITIALIZATION_COUNT, INITIALIZATION_SWEEPS = 200, 8
ONE_ORDER_INITIALIZATION_COUNT = 48  # error rates can adapt to a wrong order, and trap a chain
SUBTYPE_CANDIDATE_COUNT, SUBTYPE_CANDIDATE_SWEEPS = 8, 40
FULL_SEARCH_SWEEPS = 1_000  # a smaller `max_sweeps` shortens that search in proportion
RESTART_PROPORTION_OFFSET = 0.05  # small subtypes are restarted most often, but not exclusively
MODE_MARGIN = 8.0  # a mode this far below the best mean log-likelihood has negligible mass
SCORED_DRAW_COUNT = 6  # scoring a draw costs about one sweep
BLOCK_NANOSECONDS = 300_000_000  # Ctrl-C and the progress bar act between blocks
SIGMOID_MARGIN = 3.0  # in log-likelihood: the simpler step model is preferred in a near tie
# (distance from the margin, further sweeps), so that Monte Carlo error does not select the model.
MODEL_SELECTION_EXTENSIONS = ((4.0, 240), (1.5, 1_200))
SWEEPS_PER_SCORED_DRAW = 8  # in those extensions

# Tuning: run lengths

WARMUP_SWEEPS, WARMUP_FRACTION = 50, 0.02  # short, since initialization is also warm-up
PILOT_SWEEPS = (1_000, 2_000, 4_000, 8_000)  # doubling bounds the work that is discarded
STORED_DRAW_COUNT = 200  # for staging; position probabilities use every draw
FOLD_CHAIN_COUNT, FOLD_SWEEPS, FOLD_DRAW_COUNT = 2, 200, 50  # enough to rank subtype counts
REPLICATE_COUNT = 200  # resolves a predictive p-value to 0.005
RESAMPLE_COUNT = 20  # bootstrap refits in `check`; resolves a proportion to about 0.1
BATCH_CELLS = 500_000  # people x states scored at once, which bounds memory

# Tuning: step events

CHANGE_POINT_PROPOSALS = 6  # for each event in a sweep: two of each of the three moves
MIN_PROPOSAL_WEIGHT = 0.05  # even a strong biomarker gets some global moves
RESCALED_SWAP_COUNT = 3  # in a sweep
LATE_EVENT_COUNT, MAX_SWAP_DISTANCE = 4, 3  # only the last events have few abnormal values
KDE_CENTER_COUNT = 384  # the proposal density costs one term for each
KDE_BANDWIDTH = 1.25  # in standard errors: slightly overdispersed
KDE_BATCH_SIZE = 25  # draws; a correlation that survives this averaging indicates slow mixing
MAX_KDE_PROPOSALS = 40  # in a sweep, when a biomarker does not mix at all
THIRD_BIOMARKER_PROBABILITY = 0.3  # larger blocks are accepted less often

# Tuning: sigmoid events

HMC_PROBABILITY = 0.12  # in a sweep; one trajectory costs several sweeps
OUTLIER_UPDATE_PROBABILITY = 0.25  # outliers are rare, and their update is slow
BLOCKED_UPDATE_PROBABILITY = 0.1  # of sampling times and outliers jointly, which is slower still
# Random-walk scales. The first four multiply an approximate standard error.
SHIFT_STEP, MEAN_STEP, LOG_SD_STEP, LOG_SD_RATIO_STEP = 2.4, 3.5, 1.8, 3.0
PRIOR_OBSERVATION_COUNT, SD_RATIO_PRIOR_OBSERVATION_COUNT = 4.0, 50  # bound those errors
SD_RATIO_LOCAL_PROBABILITY, SD_RATIO_TAIL_STEP = 0.7, 0.6  # long steps reach the Cauchy tails
SD_RATIO_COMPENSATION = 0.4  # lowering the normal SD preserves the average variance
LOG_WIDTH_STEP_RANGE, MIDPOINT_STEP_RANGE = (0.1, 0.9), (0.01, 0.6)  # (minimum, random extent)
SHIFT_RIDGE_PENALTY = 0.5  # keeps the estimate finite when nobody has passed the midpoint
TIME_SHAPE_PROPOSALS = 3  # in a sweep
LEAPFROG_STEP_COUNT = 9
HMC_STEP_SIZE = 1.6  # times dimension^(-1/4), the scaling that keeps acceptance constant
HMC_STEP_RANGE = (0.2, 0.8)  # (minimum, random extent): short steps suit high curvature
HMC_WARMUP_SWEEPS = 120  # between the first estimate of the mass matrix and the final one
HMC_TRIAL_COUNT, MIN_HMC_ACCEPTANCE, MAX_STEP_HALVINGS = 4, 0.4, 4  # a coarse step-size search
MIN_FISHER_REPLICATES = 300  # simulated people behind the mass matrix
CURVE_PRIOR_PRECISIONS = (0.25, 1.0, 1.0, 80.0, 12.0, 6.0)  # approximate, in a curve's order
LOG_SHAPE_PRIOR_PRECISION = 6.0
CURVE_ROUNDING_SCALE = 2.0**16  # far coarser than the differences between processors

# Tuning: the mixed sampler

# A sweep proposes one move for each event with the stages marginalized,
Z_SCORE_PROPOSAL_BUDGET = 1_000  # but at most this many over the squared number of z-scores
VISIT_PROPOSALS = 4  # and at most this many with repeat visits
MAX_RELOCATIONS = 6  # in a sweep; each recomputes every likelihood
RELOCATION_EXCHANGE_PROBABILITY = 0.3  # only an exchange can move the first event
EXCHANGE_PROPOSALS = 10  # for each event in a sweep, given the stages
LOCAL_MOVE_PROBABILITY, MAX_LOCAL_DISTANCE = 0.5, 4  # distant moves are seldom accepted
EXCHANGE_PROBABILITY = 0.6  # an exchange changes fewer means than an insertion does
PROPORTION_UPDATES = 6  # in a sweep; they mix slowly when subtypes are uncertain
TRANSFER_STEP = 0.8  # suits a weak event, where the move is needed
DURATION_STEP, MAX_DURATION_PROPOSALS = 2.4, 16  # in standard errors; in a sweep

# Limits: input

MAX_EVENTS = 200
MAX_SUBTYPES = 10
MAX_CELLS = 5_000_000  # people x events x subtypes; bounds each chain's memory
MAX_TABLE_CELLS = 10 * MAX_CELLS  # of a table that is only reshaped or simulated
MAX_COVARIATE_LEVELS = 50  # more suggests an identifier
MAX_FOLDS = 20
MIN_GROUP_SIZE = 3  # for a mean and an SD
MIN_QUANTILE_SAMPLE_SIZE = 5  # for trimming and quartiles
MIN_CONTROLS_PER_COEFFICIENT = 5  # fewer would overfit the covariates
MIN_CHECK_SIZE = 10  # for rank correlations
Z_SCORE_MARGIN = 4.0  # z-scores are clipped this far below 0 and above z_max
MIN_Z_SCORE_MEDIAN, MEDIAN_TOLERANCE = -0.25, 4  # lower, by this over sqrt(n), is a wrong sign

# Limits: reporting

MIN_EFFECT_SIZE = 0.3  # in SDs; a smaller change is negligible
SIGNIFICANCE_LEVEL = 0.05  # of the predictive check and of `uninformative`
DIFFERENCE_SIGNIFICANCE_LEVEL = 0.01  # the proportion of null cohorts that display an order
CHECK_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)  # where `check` compares distribution functions
OUTLIER_SDS = 6.0  # a value this far outside both distributions is flagged
CLIP_SDS = 3.0  # a value further beyond the abnormal mean is staged as if it were here
DENSITY_GRID_SDS, DENSITY_GRID_SIZE = 3.5, 400  # covers all but 0.05% of each density

# Limits: floating point

MAX_MAGNITUDE = 1e100  # of raw values, whose squares must be finite
MAX_RAW_VALUE = 1e150  # larger values are clipped, so that dividing by a unit cannot overflow
MAX_STANDARDIZED_VALUE = 1e3  # keeps the Cauchy density far from underflow
MAX_SQUARED_Z = 600  # keeps a normal density positive
MAX_EXPONENT = 400.0  # keeps products of exponentials finite and clear of slow subnormal numbers
MIN_DENSITY = 1e-300  # within the domain of `fast_log`
MIN_PROBABILITY = 1e-12  # keeps log(p) and log(1 - p) finite
MIN_FREQUENCY = 1e-30  # a Gamma draw can underflow to 0
MIN_SLOPE_CHANGE = 1e-10  # anything less is rounding error in a linear trajectory
MIN_LOG_WIDTH = -6.0  # keeps exp(1 / width) finite
RESCALING_INTERVAL = 10  # likelihood ratios that can be multiplied without overflow
