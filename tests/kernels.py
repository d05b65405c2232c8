"""Subjects that several test files share."""

import math

import numpy as np
from numba import njit


@njit
def plus_one(x):
    return x + 1


@njit
def total(data):
    result = 0
    for i in range(data.size):
        result += data[i]
    return result


@njit
def add_one(data, out):
    for i in range(data.size):
        out[i] = data[i] + 1


@njit
def sines(data, out):
    for i in range(data.size):
        out[i] = math.sin(data[i])


@njit
def row_norms(points, out):
    for r in range(points.shape[0]):
        out[r] = (points[r] ** 2).sum()


@njit
def chain(x, steps):
    """Takes time in proportion to `steps`, and gives the same answer for all."""
    y = x
    for _ in range(steps):
        y = math.sqrt(y + 1.0)
    return y > 0


@njit
def insertion_sort(data):
    for i in range(1, data.size):
        value, j = data[i], i
        while j and data[j - 1] > value:
            data[j] = data[j - 1]
            j -= 1
        data[j] = value


@njit
def checked(x):
    if x < 0:
        raise ValueError("negative")
    return x


def floats(size=4096):
    return np.linspace(1, 2, size)


def shuffled(size):
    return np.random.default_rng(1).permutation(size)
