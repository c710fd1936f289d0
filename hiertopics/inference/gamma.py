"""digamma and log gamma for positive arguments, by recurrence and Stirling's series.

JAX's own also cover negative arguments, and that makes them several times slower. Local tables
have more entries than the corpus has symbols, so these two can cost more than the DP.
"""

import math

import jax.numpy as jnp
import numpy as np
import scipy.special
from jax import Array
from jaxtyping import Float

_SHIFT = 8  # from here on, the five terms below are good to 1e-12
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66}


def digamma(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    if isinstance(x, np.ndarray):
        return scipy.special.digamma(x)
    y = x + _SHIFT
    series = _even_series({n: b / n for n, b in _BERNOULLI.items()}, y)
    # 1/a + 1/b = (a + b) / ab halves the divisions.
    steps = sum((2 * x + (2 * i + 1)) / ((x + i) * (x + (i + 1))) for i in range(0, _SHIFT, 2))
    return jnp.log(y) - 0.5 / y - series - steps


def log_gamma(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """For float64, whose range holds the product of the recurrence."""
    if isinstance(x, np.ndarray):
        return scipy.special.gammaln(x)
    y = x + _SHIFT
    series = y * _even_series({n: b / (n * (n - 1)) for n, b in _BERNOULLI.items()}, y)
    steps = math.prod(x + i for i in range(_SHIFT))
    return (y - 0.5) * jnp.log(y) - y + math.log(2 * math.pi) / 2 + series - jnp.log(steps)


def _even_series(coefficients: dict[int, float], y: Array) -> Array:
    """The sum of c / y^n over n = 2, 4, ..."""
    inverse_square, total = 1 / (y * y), jnp.zeros_like(y)
    for coefficient in reversed(coefficients.values()):
        total = (total + coefficient) * inverse_square
    return total
