"""Forward and backward feature selection, and the choice of k, on the design set."""

import logging

import numpy as np

from cacscore.grid import Array

logger = logging.getLogger(__name__)
NEIGHBOUR_COUNTS = tuple(range(1, 16, 2))
_SEARCH_NEIGHBOURS = 9
_MAX_FORWARD = 30


class Designer:
    """Judges subsets of standardised `rows`, classifying each patient from the other patients."""

    def __init__(self, rows: Array, positive: Array, patients: Array) -> None:
        self._rows, self._positive = rows.astype(np.float32), positive
        self._apart = np.where(patients[:, None] == patients, np.float32(1e9), np.float32(0))

    def design(self) -> tuple[list[int], int]:
        """The columns and k with the least error."""
        options = []
        for direction, columns in {"forward": self.forward(), "backward": self.backward()}.items():
            distances = self._distances(columns)
            error, k = min((self._error(distances, k), k) for k in NEIGHBOUR_COUNTS)
            logger.info(
                "%s selection: %d features, k = %d, error %.3f", direction, len(columns), k, error
            )
            options.append((error, columns, k))
        _, columns, k = min(options)
        return columns, k

    def forward(self) -> list[int]:
        return self._search([], sign=1, steps=min(_MAX_FORWARD, self._rows.shape[1]))

    def backward(self) -> list[int]:
        columns = list(range(self._rows.shape[1]))
        return self._search(columns, sign=-1, steps=len(columns) - 1)

    def _search(self, columns: list[int], *, sign: int, steps: int) -> list[int]:
        """Adds or removes one column at a time, and returns the best subset on the way."""
        distances = self._distances(columns)
        path = []
        for _ in range(steps):
            movable = [n for n in range(self._rows.shape[1]) if (n in columns) == (sign < 0)]
            error, column = min(
                (self._error(distances + sign * self._term(n), _SEARCH_NEIGHBOURS), n)
                for n in movable
            )
            distances += sign * self._term(column)
            columns = sorted(set(columns) ^ {column})
            path.append((error, len(columns), columns))
        return min(path)[2]

    def _term(self, column: int) -> Array:
        values = self._rows[:, column]
        return np.asarray(np.square(values[:, None] - values))

    def _distances(self, columns: list[int]) -> Array:
        return np.asarray(sum(map(self._term, columns), self._apart.copy()))

    def _error(self, distances: Array, k: int) -> float:
        """The share misclassified. Half a vote on the wrong side breaks the many ties."""
        k = min(k, len(distances) - 1)
        within = distances <= np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
        shares = np.count_nonzero(within & self._positive, axis=1) / np.count_nonzero(
            within, axis=1
        )
        return float(
            np.mean((shares > 0.5) != self._positive)
            + 0.5 * np.mean((shares - self._positive) ** 2)
        )
