"""Do the tests notice a wrong kernel? Each fault goes into a copy of the package, alone.

python scripts/planted_faults.py
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENGINE = "tests/test_engine.py -k 'three_level or outside or beyond'"
BOUND, GIBBS = "tests/test_bound.py -k 'minka or one_state'", "tests/test_gibbs.py"
#: Per file, the tests to run and its faults: what is right, and what replaces it.
FAULTS = {
    ("inference/engine/chain.py", ENGINE): [
        ('"aij,ajl->ail", tables', '"aji,ajl->ail", tables'),
        ('"ail,ajl->aij"', '"ail,ajl->aji"'),
        ("log_normaliser += jnp.log(reach[:, -1])", "log_normaliser += 0"),
        ("t < tile.length, row", "t <= tile.length, row"),
        (".at[:, -1].set(tile.weight", ".at[:, 0].set(tile.weight"),
    ],
    ("inference/engine/flat.py", ENGINE): [
        ("= count / likelihood,", "= (count > 0) / likelihood,"),
        ("sums.evidence * weights.evidence", "sums.evidence"),
    ],
    ("inference/engine/tiles.py", ENGINE): [
        ("layer.parents[rows] if layer.wiring", "layer.owner[rows] if layer.wiring"),
    ],
    ("inference/engine/scaling.py", ENGINE): [
        ("xp.sum(uses * peak[:, 0])", "xp.sum(peak[:, 0])"),
        ("counts(s, t, are_raised=True).sum()", "0 * s.sum()"),
    ],
    ("inference/engine/bags.py", ENGINE): [("* count[:, j, None]", "* (count[:, j, None] > 0)")],
    ("inference/engine/logspace.py", ENGINE): [
        ("rest[..., self._rules.next_carry], live", "rest[..., -1:], live"),
        ("scores.max(axis=-1) if best", "scores.mean(axis=-1) if best"),
    ],
    ("inference/engine/pieces.py", "tests/test_devices.py -k pieces"): [
        ("found.log_normaliser - jnp.log(factors).sum()", "found.log_normaliser"),
    ],
    ("inference/dirichlet.py", BOUND): [
        ("entries.sum() - totals.sum()\n\n\n@", "entries.sum()\n\n\n@"),
        ("gain / loss, 1)", "loss / gain, 1)"),
    ],
    ("gibbs/kernel.py", GIBBS): [
        ("counts = _moved(counts, units, old, -1)", "counts = _moved(counts, units, old, 0)"),
        (" + units.repeats[..., None])", ")"),
        ("/ (totals + places)", "/ totals"),
        ("running <= uniforms", "running < uniforms"),
    ],
}


def first_failure(file: str, tests: str, right: str, wrong: str) -> str | None:
    with tempfile.TemporaryDirectory() as copy:
        for folder in ("hiertopics", "tests"):
            shutil.copytree(ROOT / folder, Path(copy, folder))
        path = Path(copy, "hiertopics", file)
        before, after = path.read_text().split(right)
        path.write_text(before + wrong + after)
        command = f"{sys.executable} -m pytest -qx --tb=no {tests}"
        run = subprocess.run(command, shell=True, cwd=copy, capture_output=True, text=True)
    failed = re.search(r"^FAILED (\S+)", run.stdout, re.MULTILINE)
    return failed and failed[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as kernels:
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", kernels)
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        missed = 0
        for (file, tests), faults in FAULTS.items():
            for right, wrong in faults:
                failure = first_failure(file, tests, right, wrong)
                print(f"{file}: {wrong!r}: {failure or 'MISSED'}", flush=True)
                missed += not failure
    sys.exit(missed)
