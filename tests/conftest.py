"""The tests' processes share compiled kernels, in a folder that is not the user's own cache."""

import os
import tempfile

import pytest

if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    _kernels = tempfile.TemporaryDirectory(prefix="hiertopics-tests-", ignore_cleanup_errors=True)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _kernels.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


@pytest.fixture
def compiled():
    """Lists the programs that are compiled, or fetched from the cache, during a test."""
    import jax  # it reads the environment once

    names = []

    def note(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            names.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(note)
    jax.jit(lambda x: x + 1)(1)
    assert names.pop()  # the listener does hear
    yield names
    jax.monitoring.unregister_event_duration_listener(note)
