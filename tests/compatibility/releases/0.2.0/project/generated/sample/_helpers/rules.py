import numpy as np


def batched_running_square(x):
    value, _ = x
    return np.cumsum(value * value, 1).T, 1
