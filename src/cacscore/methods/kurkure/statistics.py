"""First-order statistics of many regions at once."""

import numpy as np

from cacscore.grid import Array

_ENTROPY_BINS = 16


def region_means(ids: Array, values: Array, count: int) -> Array:
    return np.asarray(
        np.bincount(ids, values, count) / np.maximum(np.bincount(ids, minlength=count), 1)
    )


def first_order(
    ids: Array, values: Array, count: int, value_range: tuple[float, float]
) -> dict[str, Array]:
    """Five statistics of `values` for each region. Entropy bins `value_range` evenly."""
    mean = region_means(ids, values, count)
    deviation = values - mean[ids]
    squared = deviation * deviation
    variance = region_means(ids, squared, count)
    safe_variance = np.maximum(variance, 1e-6)
    bins = quantise(values, value_range, _ENTROPY_BINS)
    histogram = np.bincount(ids * _ENTROPY_BINS + bins, minlength=count * _ENTROPY_BINS).reshape(
        count, _ENTROPY_BINS
    )
    shares = histogram / np.maximum(histogram.sum(axis=1, keepdims=True), 1)
    return {
        "mean": mean,
        "sd": np.sqrt(variance),
        "skewness": region_means(ids, squared * deviation, count) / safe_variance**1.5,
        "kurtosis": region_means(ids, squared * squared, count) / safe_variance**2,
        "entropy": -np.sum(shares * np.log2(np.maximum(shares, 1e-12)), axis=1),
    }


def quantise(values: Array, value_range: tuple[float, float], levels: int) -> Array:
    low, high = value_range
    return np.asarray(np.clip((values - low) * (levels / (high - low)), 0, levels - 1).astype(int))
