"""The clustering methods as a scikit-learn estimator."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from segstudio.arrays import Array
from segstudio.methods import Method, make_method
from segstudio.pipeline.cluster import cluster

FLOATS = [np.float64, np.float32]


class Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Cluster the rows of a table with `method`: a name with its `settings`, or an instance.

    As in scikit-learn, labels count from 0. `source` holds the source centres for KT-MEC.
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        method: str | Method = "fcm",
        settings: dict[str, Any] | None = None,
        source: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters, self.method, self.settings = n_clusters, method, settings
        self.source, self.random_state = source, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=FLOATS, ensure_min_samples=max(self.n_clusters, 2))
        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        method = make_method(self.method).changed(**self.settings or {})
        fit = cluster(rows, self.n_clusters, method=method, source=self.source, seed=seed)
        for warning in fit.warnings:
            warnings.warn(warning, ConvergenceWarning, stacklevel=2)
        self.cluster_centers_, self.n_iter_ = fit.centres, fit.iterations
        self.labels_ = fit.labels.astype(np.int64) - 1
        self._classifier, self._order = fit.classifier, fit.order
        return self

    def predict(self, X: ArrayLike) -> Array:
        columns = self._columns(X)
        found = self._classifier.labels(lambda part: columns[:, part], columns.shape[1])
        return np.argsort(self._order)[found - 1]

    def memberships(self, X: ArrayLike) -> Array:
        """Return (rows, clusters). Those of a possibilistic method need not add up to 1."""
        columns = self._columns(X)
        return self._classifier.memberships(columns)[self._order].T

    def _columns(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=FLOATS, reset=False).T
