"""The numbers and defaults of workloads.yaml, folded as far as they go, for the peers."""

import math

EPS = 1e-5
GELU_SCALE, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715
EARTH_DIAMETER = 2 * 6371.0
DELTA = 1.0
ALPHA = 2.5

RATE, VOLATILITY = 0.02, 0.3
DRIFT = RATE + VOLATILITY**2 / 2
SQRT_HALF = math.sqrt(0.5)
THETA_SCALE = VOLATILITY / (2 * math.sqrt(2 * math.pi))

STEP, LR, BETA1, BETA2, DECAY = 10, 0.01, 0.9, 0.999, 0.1
SHRINK = 1 - LR * DECAY
STEP_SIZE = LR / (1 - BETA1**STEP)
V_SCALE = 1 / (1 - BETA2**STEP)
