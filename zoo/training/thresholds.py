"""The numbers that steer a fit, in the order of its stages in `plan.py`.

Errors are compared after dividing each state by half its range, so that units do not matter.
"""

# Where it runs

FEWEST_OPERATIONS_FOR_ACCELERATOR = 1e10
"""An iteration with less work is over on a CPU before a GPU has launched its kernels."""

# Outliers

MAX_OUTLIER_SHARE = 0.05
"""If more rows than this disagree with the rest, the model is at fault and not they."""
MAX_OUTLIER_BURST = 3
"""A longer stretch of unusual rows is taken for motion."""
FAR_OUT = 4.0
"""Before any fit, a value is an outlier if it is this many times as far out as all the others."""
GROSS = 10.0
"""After a fit, an error is gross if it is this many times those that it is compared with."""
HARM = 3.0
"""Steps are set aside if fitting them multiplies the error of the others by this, and if without
them their own errors are this many times any other."""
MAX_REFITS = 4
"""How often a fit starts over. The largest outliers can hide smaller ones."""

# Holding out

STRETCHES, LONG_STRETCHES = 40, 13
"""Into how many stretches the data is cut to draw from: for single steps, and for windows."""
FEWEST_RUNS_TO_HOLD_OUT_WHOLE = 7
"""With so many, one whole run is about the usual share."""

# The start

KEEP_UNITS_IF_TRAINED, KEEP_UNITS_IF_NEW = 0.5, 1e-4
"""A model may keep its own units if its squared error is below this share of that of standing
still. Only by chance does a new one beat standing still, so it must do so by far."""
OVERFLOWING, MAX_HALVINGS = 1e6, 8
"""Random layers can feed one another over a long step. Weights whose squared error is above the
first number are halved, up to so many times."""

# Every run of an optimiser

MAX_SECOND_ORDER_WEIGHTS = 3000
"""Up to here the normal equations are affordable. Larger models are trained by optax."""
EXACT = 8
"""A fit is exact when its error is below this many units of rounding."""
PATIENCE, PATIENCE_IF_COSTLY, PROGRESS = 60, 15, 0.9
"""A run has stalled if so many iterations, or a third of all, leave more than `PROGRESS` of the
best validation error."""
FEWEST_ITERATIONS, MOST_ITERATIONS, FIRST_ORDER_ITERATIONS = 60, 3000, 200
"""The bounds of the default budget, and the budget of optax."""

# Single steps

RESIDUALS_PER_WEIGHT, FEWEST_SAMPLES = 40, 16
"""A subsample of this size determines the weights. Data of three times that size only polishes
them, so most iterations go without it."""
POLISHING_SHARE = 0.05
"""The share of the default budget that is then spent on all the data."""
STILL_FALLING, AS_GOOD_ON_THE_REST = 0.8, 1.5
"""It is spent on the subsample too, if three iterations still cut the error to the first factor,
and the error on all the data is within the second factor of it."""
UNDERFITTING, RELAXED_PENALTY = 3.0, 0.01
"""A stalled model whose validation error is within this factor of its training error may be held
back by the penalty, so it goes on with this share of it."""
MAX_RESTARTS, GAIN_OF_A_RESTART = 3, 2.0
"""A stalled fit tries new weights, for as long as each try divides the error by this much."""

# Growth, and maps far from the identity

GOOD_ENOUGH = 5e-7
"""`fit` does not enlarge a model whose RMS error is below this."""
GROWTH_FACTORS, GAIN_OF_A_SIZE = (2.0, 1.5), 1.3
"""The layers grow by the first factor that leaves the model small enough. A size pays if it divides
the error by the last number."""
FEWEST_RESIDUALS_PER_WEIGHT, FEWEST_ITERATIONS_OF_A_SIZE = 4, 30
"""A size is not tried with less data, or with less of the budget left."""
WORK_OF_GROWTH, MOST_WORK_OF_GROWTH = 3.0, 6e12
"""That budget: as a multiple of the first size's default budget, and at most, in operations. The
latter is about three minutes of one core."""
SLOWING_DOWN, CRAWLING = 0.3, 0.02
"""The next size is tried once five iterations gain less than the first share of the squared error,
and the last size is trained until they gain less than the second."""
OVERFITTING, PENALTY_ON_EXACT_DATA = 10.0, 1e-3
"""Until the squared validation error is this many times the training error, the model may grow,
and has this share of the penalty."""

# Windows

MAX_STATES_FOR_WINDOWS = 32
"""Above it, noise alone does not call for windows, whose cost grows with the states."""
MAX_WINDOW = 5000
"""The most steps that a user may ask for."""
WINDOW_RADIANS, WINDOW_ROWS = 32, (200, 600)
"""The longest windows span about five swings, within these bounds."""
WINDOW_GROWTH = 3
"""From one stage to the next. A model that follows the data so long can be trained on as much."""
ITERATIONS_OF_A_STAGE = 60
ROWS_WHILE_GROWING = 8000
"""Only the last stage sees more of the data than this."""
ROUGH_GAIN, GROWING_GAIN, FINAL_GAIN = 0.05, 0.02, 0.005
"""At the floor that noise sets, a stage ends once five iterations gain less than this share: the
first fit of single steps, the stages of short windows, and the last two."""
FIRST_NOISE = 0.01
"""The share of each state's half range that is taken for its noise until that is measured."""
FEW_WEIGHTS = 12
"""So few cannot overfit. Stopping them early would only add the held-out part's noise to them."""
