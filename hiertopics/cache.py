"""Compiled kernels, kept from one process to the next."""

import os
import platform
from contextlib import suppress
from pathlib import Path

import jax
from filelock import FileLock
from platformdirs import user_cache_path

_MOST_BYTES = 1 << 27
_LOCK_TIMEOUT_SECONDS = 10


def enable_compilation_cache(directory: str | os.PathLike[str] | None = None) -> None:
    """Keep compiled kernels on disk, as the commands do, so that later processes start faster.

    This sets JAX's persistent cache for the whole process. It changes nothing if JAX already has
    a cache directory, or if `directory` cannot be written.

    Args:
        directory: Where to keep up to 128 MB of kernels. It holds machine code, so only you
            should be able to write to it. The default is in your cache directory.
    """
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    # Machines that share a home directory may have different processors.
    path = Path(directory or user_cache_path("hiertopics") / platform.node())
    with suppress(OSError):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_incomplete_entries(path)
        jax.config.update("jax_compilation_cache_dir", str(path))
        jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _remove_incomplete_entries(directory: Path) -> None:
    """JAX never replaces an entry that a kill cut short. It writes an access time after each."""
    with FileLock(directory / ".lockfile", timeout=_LOCK_TIMEOUT_SECONDS):
        for entry in directory.glob("jit_*-cache"):
            access = entry.with_name(entry.name.removesuffix("cache") + "atime")
            if not access.exists() or access.stat().st_mtime < entry.stat().st_mtime:
                entry.unlink()
