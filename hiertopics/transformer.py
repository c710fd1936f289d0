"""A scikit-learn transformer from documents to their shares of states."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from jaxtyping import Float
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from hiertopics.data.corpus import Corpus
from hiertopics.errors import InputError
from hiertopics.inference.model import Model
from hiertopics.topics.models import GibbsLDA, PhraseLDA


class TopicTransformer(TransformerMixin, BaseEstimator):
    """Takes strings, nested lists, a matrix of counts or a corpus. Gives documents x states.

    `model` is a vector of assumptions, or any model. Without it, this is LDA over the outermost
    level. `states` is by default the model's own number, or else 10. A fractional count is
    rounded, and counts at least once.
    """

    def __init__(
        self,
        states: int | None = None,
        model: str | list | Model | GibbsLDA | PhraseLDA | None = None,
        seed: int = 0,
    ) -> None:
        self.states, self.model, self.seed = states, model, seed

    def fit(self, X: Any, y: object = None) -> "TopicTransformer":
        for name in ("n_features_in_", "feature_names_in_"):  # only a fit to a matrix has them
            self.__dict__.pop(name, None)
        model, data = self._build_model(), self._read(X, reset=True)
        if not isinstance(data, Corpus):
            is_flat = isinstance(model, Model) and len(model.blocks) == 2
            data = Corpus.from_texts(data, ["doc", *["sentence"] * (not is_flat), "word"])
        self.fit_ = model.fit(data, seed=self.seed)
        self.n_states_ = self.fit_.proportions(0, [0]).shape[1]
        return self

    def fit_transform(self, X: Any, y: object = None) -> Float[np.ndarray, "documents states"]:
        documents = list(X) if isinstance(X, Iterator) else X
        return self.fit(documents).transform(documents)

    def transform(self, X: Any) -> Float[np.ndarray, "documents states"]:
        check_is_fitted(self)
        return self.fit_.transform(self._read(X, reset=False)).proportions(0)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        if input_features is not None and hasattr(self, "n_features_in_"):
            names = np.asarray(input_features, object)
            if len(names) != self.n_features_in_ or not np.array_equal(
                names, getattr(self, "feature_names_in_", names)
            ):
                raise InputError("input_features is not equal to feature_names_in_")
        return np.array([f"state{state}" for state in range(self.n_states_)], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _build_model(self) -> Model | GibbsLDA | PhraseLDA:
        model, states = self.model, 10 if self.states is None else self.states
        if model is None or isinstance(model, str | list):
            return GibbsLDA(states) if model is None else Model(model, states)
        if self.states is None:
            return model
        if isinstance(model, Model):
            return Model(model.blocks, states, model.alpha, model.beta, model.anchors)
        return replace(model, topics=states)

    def _read(self, data: Any, reset: bool) -> Corpus | list[str]:
        if isinstance(data, Corpus):
            return data
        if isinstance(data, str | bytes | Mapping) and not scipy.sparse.issparse(data):
            raise InputError(f"X must be a list of documents, not one {type(data).__name__}")
        is_ragged = getattr(data, "dtype", None) == np.dtype(object) and data.ndim == 1
        if is_ragged or not (scipy.sparse.issparse(data) or hasattr(data, "__array__")):
            data = list(data)
        if _holds_strings(data):
            return list(data)
        if isinstance(data, list) and not _is_matrix(
            data, None if reset else hasattr(self, "n_features_in_")
        ):
            return Corpus.from_nested(data)
        matrix = validate_data(self, data, reset=reset, accept_sparse="csr", dtype=float)
        if not hasattr(self, "n_features_in_"):
            corpus = self.fit_.corpus
            if corpus.text is not None or matrix.shape[1] != len(corpus.vocabulary()):
                raise InputError(
                    f"X is a matrix of {matrix.shape[1]:,} columns, but the fit was not to one"
                )
        check_non_negative(matrix, type(self).__name__)
        counts = scipy.sparse.csr_array(matrix, copy=True)
        counts.data = np.maximum(np.round(counts.data), counts.data > 0)
        return Corpus.from_counts(counts)


def _holds_strings(data: Any) -> bool:
    return (
        len(getattr(data, "shape", [0])) == 1
        and hasattr(data, "__iter__")
        and any(isinstance(item, str) for item in data)
    )


def _is_matrix(rows: list, was_matrix: bool | None) -> bool:
    """Lists of integers are documents of symbols, unless the fit was to a matrix."""
    if was_matrix is not None:
        return was_matrix
    return all(isinstance(row, list | tuple | np.ndarray) for row in rows) and any(
        isinstance(cell, float | np.floating) for row in rows for cell in row
    )
