"""Minimum-redundancy, maximum-relevance ranking of features (the paper's equation 1)."""

import numpy as np

from cacscore.grid import Array

_BINS = 8


def rank_features(rows: Array, positive: Array, count: int) -> list[int]:
    """The columns of `rows`, best first."""
    edges = np.quantile(rows, np.arange(1, _BINS) / _BINS, axis=0)
    binned = (rows[None] > edges[:, None]).sum(axis=0)
    relevance = mutual_information(binned, positive.astype(int))
    redundancy = np.zeros(rows.shape[1])
    ranked: list[int] = []
    for _ in range(min(count, rows.shape[1])):
        merit = relevance - redundancy / max(len(ranked), 1)
        merit[ranked] = -np.inf
        ranked.append(int(merit.argmax()))
        redundancy += mutual_information(binned, binned[:, ranked[-1]])
    return ranked


def mutual_information(binned: Array, other: Array) -> Array:
    """In nats, between each column of `binned` and `other`."""
    columns = binned.shape[1]
    cells = (np.arange(columns) * _BINS + binned) * _BINS + other[:, None]
    joint = np.bincount(cells.ravel(), minlength=columns * _BINS**2).reshape(
        columns, _BINS, _BINS
    ) / len(other)
    independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
    ratio = np.divide(joint, independent, out=np.ones_like(joint), where=joint > 0)
    return np.asarray(np.sum(joint * np.log(ratio), axis=(1, 2)))
