import numpy as np


def of_squares(x):
    return np.cumsum(np.asarray(x) ** 2)
