"""How kernels are compiled and spread over the cores."""

import functools
import math
import operator
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hiertopics.devices import tuning

#: Kernels take either kind.
AnyArray = np.ndarray | jax.Array

_PROGRAMS_KEPT = 224  # about 2 MB each
#: Up to this many numbers in an array, NumPy is about as fast as compiled code.
FEW_CELLS = 1 << 13
_LEAST_BLOCKS = 32
_PART_NANOSECONDS = 1e6
_NANOSECONDS_PER_OUTPUT = 10
_SCALARS_PER_TRANSFER = 64
#: Autotuning picks among algorithms by their timings, so two runs could round differently.
_ACCELERATOR_OPTIONS = frozendict(xla_gpu_autotune_level=0)


def cores() -> int:
    """How many cores this process may use."""
    return os.process_cpu_count() or 1


_pool = ThreadPoolExecutor(cores(), thread_name_prefix="hiertopics")
_is_traced = ContextVar("is_traced", default=False)


def kernel[**Arguments, Result](
    *static: str, donate: tuple[str, ...] = (), seldom: bool = False
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """`jax.jit` with float64 available, for this call alone: no global setting changes.

    The arguments named in `donate` are updated in place, and cannot be used again. A kernel that
    runs `seldom` is not optimised for small arrays, which halves its time to compile.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            leaves, structure = jax.tree.flatten((args, kwargs))
            types = [
                (x.shape, x.dtype) if hasattr(x, "dtype") and not callable(x) else x for x in leaves
            ]
            sizes, options = tuning(), frozendict[str, Any]()
            if not _is_traced.get():  # only an outermost program takes options
                if not sizes.is_host:
                    options = _ACCELERATOR_OPTIONS
                elif seldom and suits_numpy(*leaves):
                    options = frozendict(xla_backend_optimization_level=0)
            program = _program(function, static, donate, options, sizes, structure, *types)
            with jax.enable_x64(True):
                return program(*args, **kwargs)

        return call

    return decorate


def formula[**Arguments, Result](
    *static: str,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """A kernel with no loop, written for the `namespace` of its arrays.

    Small arrays on the host go to NumPy, which spares compiling it for each of their many shapes.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        compiled = kernel(*static)(function)

        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            leaves, structure = jax.tree.flatten((args, kwargs))
            if not suits_numpy(*leaves):
                return compiled(*args, **kwargs)
            # The order of NumPy's sums follows the layout in memory.
            if not all(map(_is_c_ordered_or_static, leaves)):
                arrays = (
                    np.asarray(x, order="C") if isinstance(x, AnyArray) else x for x in leaves
                )
                args, kwargs = jax.tree.unflatten(structure, arrays)
            with np.errstate(all="ignore"):
                return function(*args, **kwargs)

        return call

    return decorate


def fused[**Arguments, Result](
    *static: str,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """A function that calls kernels. It is one program on an accelerator, and Python on a CPU."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        compiled = kernel(*static)(traced()(function))

        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            return (function if tuning().is_host else compiled)(*args, **kwargs)

        return call

    return decorate


def select_branch[Result](
    condition: Any, if_true: Callable[[], Result], if_false: Callable[[], Result]
) -> Result:
    """A traced `condition` evaluates both branches, as a GPU needs the host to pick one."""
    if isinstance(condition, jax.core.Tracer):
        return jax.tree.map(functools.partial(jnp.where, condition), if_true(), if_false())
    return if_true() if condition else if_false()


def to_host(array: AnyArray) -> Any:
    """As a NumPy array or scalar, unless it is being traced."""
    return array if isinstance(array, jax.core.Tracer) else np.asarray(array)[()]


def fetch_scalars(groups: Sequence[Sequence[Any]]) -> list[np.ndarray]:
    """One NumPy vector for each group of float64 scalars, in one transfer from the device."""
    scalars: Any = [scalar for group in groups for scalar in group]
    if scalars and not tuning().is_host:
        scalars = _stack_scalars(scalars + scalars[-1:] * (-len(scalars) % _SCALARS_PER_TRANSFER))
    ends = np.cumsum([len(group) for group in groups])
    return np.split(np.asarray(jax.device_get(scalars), np.float64), ends)[:-1]


@kernel()
def _stack_scalars(scalars: list[AnyArray]) -> jax.Array:
    return jnp.stack(scalars)


def _is_c_ordered_or_static(value: object) -> bool:
    return (
        value.flags.c_contiguous if type(value) is np.ndarray else not isinstance(value, AnyArray)
    )


def suits_numpy(*values: object) -> bool:
    """Whether the arrays among these are all small, on the host, and not being traced."""
    for value in values:
        if type(value) is np.ndarray:  # much faster to recognise than JAX's arrays
            if value.size > FEW_CELLS:
                return False
        elif isinstance(value, jax.core.Tracer) or (
            isinstance(value, AnyArray) and value.size > FEW_CELLS
        ):
            return False
    return tuning().is_host


def namespace(array: AnyArray) -> Any:
    """`numpy` or `jax.numpy`."""
    return np if isinstance(array, np.ndarray | np.generic) else jnp


def einsum(subscripts: str, left: AnyArray, right: AnyArray) -> Any:
    """In full precision. GPUs would otherwise multiply in TF32, which has three digits."""
    if namespace(left) is namespace(right) is np:
        return np.einsum(subscripts, left, right)
    return jnp.einsum(subscripts, left, right, precision=jax.lax.Precision.HIGHEST)


@functools.lru_cache(_PROGRAMS_KEPT)
def _program(
    function: Callable,
    static: tuple[str, ...],
    donate: tuple[str, ...],
    options: frozendict[str, Any],
    *signature: Hashable,
) -> Callable:
    """JAX keeps a function's programs while the function lives, so each gets a copy of its own."""
    copy = functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))
    return jax.jit(
        copy, static_argnames=static, donate_argnames=donate, compiler_options=dict(options)
    )


def to_device(arrays: Any) -> Any:
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        return jax.device_put(arrays)


@contextmanager
def traced() -> Iterator[None]:
    """Kernels become parts of a larger program, so none may run on another thread."""
    token = _is_traced.set(True)
    try:
        with jax.enable_x64(True):
            yield
    finally:
        _is_traced.reset(token)


def power_of_two(at_least: float) -> int:
    return 1 << max(math.ceil(at_least) - 1, 0).bit_length()


def part_count(nanoseconds: float, outputs: int) -> int:
    """Into how many parts to cut a job, when each part fills its own copy of the outputs.

    The machine has no say, so sums come out the same on any number of cores.
    """
    if not tuning().is_host:
        return 1
    overhead = _PART_NANOSECONDS + _NANOSECONDS_PER_OUTPUT * outputs
    return power_of_two(math.sqrt(nanoseconds / overhead / 3))


def over_parts[Part, Result](
    run: Callable[[Part], Result], parts: Sequence[Part]
) -> Iterator[Result]:
    """Run the parts on threads, as one small kernel seldom fills two cores. Results keep order."""
    if len(parts) == 1 or _is_traced.get():
        return map(run, parts)
    device = jax.default_device.value

    def run_there(part: Part) -> Result:
        with jax.default_device(device):
            return jax.block_until_ready(run(part))

    return _pool.map(run_there, parts)


def sum_over_parts[Part, Result](run: Callable[[Part], Result], parts: Sequence[Part]) -> Result:
    return functools.reduce(add, over_parts(run, parts))


def sum_over_blocks[Result](run: Callable[..., Result], *arrays: AnyArray) -> Result:
    """Inside a kernel, `run(*arrays)` for a function that sums over their first axis.

    On a CPU, XLA first writes all terms to fresh memory. Those of a block stay in the cache.
    """
    if not tuning().is_host or arrays[0].size < _LEAST_BLOCKS * tuning().tile_cells:
        return run(*arrays)
    rows = max(tuning().tile_cells // math.prod(arrays[0].shape[1:]), 1)
    blocks, left = divmod(len(arrays[0]), rows)

    def add_block(number: jax.Array, sums: Result) -> Result:
        block = (jax.lax.dynamic_slice_in_dim(x, number * rows, rows) for x in arrays)
        return add(sums, run(*block))

    return jax.lax.fori_loop(0, blocks, add_block, run(*(x[len(x) - left :] for x in arrays)))


@formula()
def add(left: Any, right: Any) -> Any:
    return jax.tree.map(operator.add, left, right)
