"""Which device runs the kernels, and the sizes that suit it. The kernels are the same on all."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate

import jax
import psutil

from hiertopics.errors import InputError

#: A JAX device, a platform such as "cpu" or "gpu", or one of its devices such as "gpu:1".
type Choice = Any


@dataclass(frozen=True)
class Tuning:
    """The defaults suit a CPU's caches."""

    step_cells: int = 14_000  # numbers in each array of one step of a scan
    stored_cells: int = 1 << 22  # numbers kept between two sweeps, unless one chain needs more
    tile_cells: int = 1 << 16  # numbers in a tile of exchangeable nodes
    most_lanes: int = 512
    #: Steps of a scan in one iteration of its loop, which share one gather and one scatter.
    unrolled_steps: int = 1
    #: From this many topics, a Gibbs draw among candidates is faster than one among all.
    many_topics: int = 2048
    #: A CPU splits a job among threads. An accelerator pads it, so that jobs share programs.
    is_host: bool = True

    @classmethod
    def for_accelerator(cls, free_bytes: int) -> Tuning:
        """Sizes are powers of two, and capped, so that most fits get the same ones."""
        cells = 1 << min(max(free_bytes // 24, 1 << 13).bit_length() - 1, 31)
        step_cells, tile_cells = min(cells // 16, 1 << 23), min(cells // 4, 1 << 27)
        return cls(
            step_cells,
            cells,
            tile_cells,
            1 << 14,
            unrolled_steps=8,
            many_topics=1024,
            is_host=False,
        )


_tuning: ContextVar[Tuning | None] = ContextVar("tuning", default=None)


def find_devices(choice: Choice) -> list[Any]:
    """The local devices that `choice` names. None leaves it to JAX."""
    if isinstance(choice, jax.Device):
        return [choice]
    if choice is None:
        default = jax.default_device.value
        return jax.local_devices() if default is None else find_devices(default)
    platform, _, number = str(choice).lower().partition(":")
    try:
        found = jax.local_devices(backend=platform or "none")
        return [found[int(number, 10) if number.isdecimal() else len(found)]] if number else found
    except RuntimeError, IndexError:
        present = dict.fromkeys([*jax.local_devices(), *jax.local_devices(backend="cpu")])
        raise InputError(
            f"there is no device {choice!r} here, only {', '.join(map(name_of, present))}. "
            'An NVIDIA GPU needs: pip install "hiertopics[cuda]"'
        ) from None


def current_device() -> Any:
    return find_devices(None)[0]


def on_device(choice: Choice) -> AbstractContextManager:
    return jax.default_device(find_devices(choice)[0])


def on_fit_device[**Arguments, Result](
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Result]:
    """Run a method on `self.device`, if that is present and the caller chose no other."""

    @functools.wraps(method)
    def call(self: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        device = jax.default_device.value
        with suppress(InputError):
            device = device or find_devices(self.device.partition(" ")[0])[0]
        with jax.default_device(device):
            return method(self, *args, **kwargs)

    return call


def name_of(device: Any) -> str:
    kind = f" ({device.device_kind})" if device.platform != "cpu" else ""
    return f"{device.platform}:{device.id}{kind}"


def memory_of(device: Any) -> int:
    """In bytes."""
    if limit := (device.memory_stats() or {}).get("bytes_limit"):
        return limit
    limits = [psutil.virtual_memory().total, *read_cgroup_limits(Path("/"))]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def read_cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's control group and its ancestors, in version 1 or 2."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            file_name = "memory.limit_in_bytes" if controllers else "memory.max"
            for directory in (group, *group.parents):
                with suppress(OSError, ValueError):  # another controller, or no limit
                    yield int(
                        (root / "sys/fs/cgroup" / controllers / directory / file_name).read_text()
                    )


def check_room(needed: float, what: str, advice: str, device: Any = None) -> None:
    """By default, on the host."""
    device = device or jax.local_devices(backend="cpu")[0]
    if needed > (room := memory_of(device)):
        raise InputError(
            f"{what} would take about {needed / 1e9:,.1f} GB, but {name_of(device)} has "
            f"{room / 1e9:,.1f} GB; {advice}"
        )


def tuning() -> Tuning:
    return _tuning.get() or _tuning_for(jax.default_device.value)


@functools.cache
def _tuning_for(choice: Choice) -> Tuning:
    device = find_devices(choice)[0]
    return Tuning() if device.platform == "cpu" else Tuning.for_accelerator(memory_of(device))


@contextmanager
def tuned(sizes: Tuning) -> Iterator[None]:
    token = _tuning.set(sizes)
    try:
        yield
    finally:
        _tuning.reset(token)
