"""Table 3 of Ishihata and Iwata (2014): does the search find the structure that was planted?

    python scripts/planted_structures.py --size 10 --seeds 400,401,402,403,404
        [--ragged] [--unknown-states] [--exhaustive]

Data has L documents of L sentences of L words, with K = 5 and 500 symbols. Tables are drawn with
alpha = 0.5, and emissions with beta = 0.01 unless --beta says otherwise.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace

import numpy as np

import hiertopics as ht
from hiertopics.inference.fitting import with_pooled_tables
from hiertopics.inference.schedule import Schedule, Warmed, converge
from hiertopics.inference.variational import initial_state

LEVELS, STATES, SYMBOLS, TIE = ["doc", "sentence", "word"], 5, 500, 5
ALPHA = 0.5
MODELS = {name: ", ".join(make(STATES).assumptions) for name, make in ht.zoo.NAMED.items()}


def ragged_tree(size: int, seed: int) -> ht.Corpus:
    rng = np.random.default_rng(seed)
    docs = [
        [[0] * n for n in rng.integers(1, 2 * size, rng.integers(1, 2 * size))] for _ in range(size)
    ]
    return ht.Corpus.from_nested(docs, LEVELS)


def elbo_from_the_truth(model: ht.Model, sample: ht.Sample) -> float:
    """The planted model's bound, fitted from its planted parameters."""
    plan, planted = model.plan(sample.corpus), sample.parameters
    state = initial_state(plan, {}, 0)
    rows = {}
    for key, own in state.rows.items():
        truth = (planted.tables if key.role == "table" else planted.emissions)[LEVELS[key.level]]
        rows[key] = own._replace(counts=np.float32(1e6 * truth).reshape(own.counts.shape))
    fit = converge(model, plan, Warmed(replace(state, rows=rows), 0, 0), Schedule())
    return with_pooled_tables(fit, plan).elbo


def tied_with_the_best(result: ht.SearchResult) -> list[str]:
    return [row.vector for row in result.rows if row.gap <= TIE]


def run(name: str, seed: int, options: argparse.Namespace) -> Counter[str]:
    model = ht.Model(MODELS[name], STATES)
    shape = ragged_tree(options.size, seed) if options.ragged else [options.size] * 3
    sample = ht.Model(MODELS[name], STATES, ALPHA, options.beta).sample(
        shape, SYMBOLS, seed, LEVELS
    )
    settings = {
        "states": None if options.unknown_states else STATES,
        "seed": seed,
        "progress": False,
    }
    start = time.perf_counter()
    result = ht.search(sample.corpus, **settings)
    seconds = time.perf_counter() - start
    lead = result.rows[0].elbo - elbo_from_the_truth(model, sample)
    is_exact = result.best.model.assumptions == model.assumptions
    found = Counter(
        {
            "runs": 1,
            "exact": int(is_exact),
            "tied": int(not is_exact and MODELS[name] in tied_with_the_best(result)),
            "as high as from the truth": int(lead >= -TIE),
        }
    )
    if options.exhaustive:
        whole = ht.search(sample.corpus, exhaustive=True, **settings)
        found["equal to exhaustive"] += ", ".join(
            result.best.model.assumptions
        ) in tied_with_the_best(whole)
    print(
        f"{seed} {name:18} {seconds:4.0f} s {lead:+8.1f} {result.best.model} {[*+found][1:]}",
        flush=True,
    )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--seeds", default="400,401,402,403,404")
    parser.add_argument("--beta", type=float, default=0.01)
    for flag in ("--ragged", "--unknown-states", "--exhaustive"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    seeds = map(int, options.seeds.split(","))
    print(dict(sum((run(name, seed, options) for seed in seeds for name in MODELS), Counter())))


if __name__ == "__main__":
    main()
