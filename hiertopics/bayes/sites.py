"""A level's tables or emissions as NumPyro sites."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from jaxtyping import Float
from numpyro.distributions import Dirichlet, Distribution

from hiertopics.errors import InputError

#: A distribution of rows, or a function that gives them and may sample sites of its own.
type Replacement = Distribution | Callable[[], Array]


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    block: str
    concentration: Float[np.ndarray, "rows outcomes"]  # 0 where an outcome is not allowed
    shape: tuple[int, int, int]  # as the engine takes them
    shown: tuple[int, ...]  # as a fit gives them

    def log_rows(self, replacement: Replacement | None) -> Float[Array, "tables rows outcomes"]:
        rows = self._by_default() if replacement is None else self._replaced(replacement)
        # A draw that underflowed to zero would make the gradient NaN.
        logs = jnp.log(jnp.maximum(rows.reshape(self.shape), jnp.finfo(rows.dtype).tiny))
        return (
            logs if self.concentration.all() else jnp.where(self.concentration > 0, logs, -jnp.inf)
        )

    def values(self, rows: np.ndarray, is_replaced: bool) -> dict[str, Array]:
        """The sampled sites that give these rows. They keep clear of the simplex's edge."""
        rows = rows.reshape(self.shape) + 1e-6
        rows = rows if is_replaced else rows * (self.concentration > 0)
        rows /= rows.sum(axis=-1, keepdims=True)
        if is_replaced or self.concentration.all():
            return {self.name: jnp.asarray(rows.reshape(self.shown))}
        return {name: jnp.asarray(rows[:, *cells]) for name, cells in self._groups().items()}

    def _by_default(self) -> Array:
        if self.concentration.all():
            prior = jnp.broadcast_to(jnp.asarray(self.concentration), self.shape).reshape(
                self.shown
            )
            return self._replaced(Dirichlet(prior))
        rows = jnp.broadcast_to(jnp.asarray(1.0 * (self.concentration > 0)), self.shape)
        for name, cells in self._groups().items():
            prior = Dirichlet(jnp.asarray(self.concentration[cells]))
            own = numpyro.sample(name, prior.expand((self.shape[0], len(cells[0]))).to_event())
            rows = rows.at[:, *cells].set(own)
        return jnp.asarray(numpyro.deterministic(self.name, rows.reshape(self.shown)))

    def _groups(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """A Dirichlet has no zeros, so rows that allow equally many outcomes share a site."""
        allowed = self.concentration > 0
        sizes, groups = allowed.sum(axis=1), {}
        for size in np.unique(sizes[sizes > 1]):
            rows = np.flatnonzero(sizes == size)
            groups[f"{self.name}_{size}"] = (
                rows[:, None],
                allowed[rows].nonzero()[1].reshape(-1, size),
            )
        return groups

    def _replaced(self, replacement: Replacement) -> Array:
        if isinstance(replacement, Distribution):
            self._check(replacement.shape(), may_be_one_row=True)
            if replacement.shape() != self.shown:
                replacement = replacement.expand(self.shown[:-1])
            rows = jnp.asarray(numpyro.sample(self.name, replacement.to_event()))
        else:
            self._check(jnp.shape(rows := replacement()), may_be_one_row=False)
            is_off = jnp.any(rows < 0) | jnp.any(jnp.abs(rows.sum(axis=-1) - 1) > 1e-3)
            if not isinstance(is_off, jax.core.Tracer) and is_off:
                raise InputError(
                    f"block {self.block}: each row of {self.name} must be probabilities"
                )
            rows = jnp.asarray(numpyro.deterministic(self.name, rows))
        if self.concentration.all():
            return rows
        rows = rows.reshape(self.shape) * (self.concentration > 0)
        return rows / rows.sum(axis=-1, keepdims=True)

    def _check(self, shape: tuple[int, ...], may_be_one_row: bool) -> None:
        if shape != self.shown and not (may_be_one_row and shape == self.shown[-1:]):
            raise InputError(
                f"block {self.block}: {self.name} must have the shape {self.shown}, not {shape}"
            )
