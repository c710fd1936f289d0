"""Does the search see structure where there is none?

    python scripts/false_structure.py --seeds 500,501,502,503,504

Each seed gives four random trees of independent symbols, and each planted chain with the siblings
of its level shuffled.
"""

import argparse
from typing import Any

import numpy as np
from planted_structures import LEVELS, MODELS, STATES, SYMBOLS, ragged_tree, tied_with_the_best

import hiertopics as ht

SIZE, TREES = 20, 4
CHAINS = {"dHMM": 0, "sHMM": 1, "wHMM": 2, "dLDA + sHMM": 1, "dLDA + wHMM": 2}


def one_state_holds(seed: int) -> bool:
    corpus = ht.Model("P-det, P-det, P-det").sample(ragged_tree(SIZE, seed), SYMBOLS, seed).corpus
    result = ht.search(corpus, STATES, seed=seed, progress=False)
    print(seed, "independent:", result.best.model, flush=True)
    return "P-det, P-det, P-det" in tied_with_the_best(result)


def shuffled(nodes: list[Any], level: int, rng: np.random.Generator) -> list[Any]:
    if level:
        return [shuffled(children, level - 1, rng) for children in nodes]
    return [nodes[row] for row in rng.permutation(len(nodes))]


def no_chain_wins(name: str, seed: int) -> bool:
    docs = ht.Model(MODELS[name], STATES).sample([SIZE] * 3, SYMBOLS, seed).corpus.to_nested()
    docs = shuffled(docs, CHAINS[name], np.random.default_rng(seed))
    best = ht.search(ht.Corpus.from_nested(docs, LEVELS), STATES, seed=seed, progress=False).best
    print(seed, f"shuffled {name}:", best.model, flush=True)
    return best.model.assumptions[CHAINS[name]] not in ("S-dep", "B-dep")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="500,501,502,503,504")
    seeds = [*map(int, parser.parse_args().seeds.split(","))]
    held = [one_state_holds(TREES * seed + tree) for seed in seeds for tree in range(TREES)]
    print(f"One state wins or ties in {sum(held)} of {len(held)} runs.")
    held = [no_chain_wins(name, seed) for seed in seeds for name in CHAINS]
    print(f"No chain wins at a shuffled level in {sum(held)} of {len(held)} runs.")


if __name__ == "__main__":
    main()
