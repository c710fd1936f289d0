"""The experiment of Suzuki et al. (2010): do two topics tell two authors' titles apart?

    python scripts/two_authors.py ONE.tsv OTHER.tsv

Each file has a header, and a column named title.
"""

import argparse

import numpy as np
import pandas as pd

import hiertopics as ht

SEEDS = range(10)
MODELS = {
    "Words, the paper's settings": (ht.GibbsLDA(2, alpha=25, beta=0.1), {"sweeps": 3000}),
    "Phrases, the paper's settings": (ht.PhraseLDA.paper(2), {"sweeps": 3000}),
    "Words, our defaults": (ht.GibbsLDA(2), {}),
    "Phrases, our defaults": (ht.PhraseLDA(2), {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2)
    titles = [pd.read_csv(f, sep="\t", quoting=3)["title"] for f in parser.parse_args().files]
    authors = np.repeat([0, 1], [len(own) for own in titles])
    corpus = ht.Corpus.from_texts(pd.concat(titles))
    print("| Model | Mean | Worst seed |\n|---|---|---|")
    for name, (model, options) in MODELS.items():
        fits = (model.fit(corpus, seed=seed, **options) for seed in SEEDS)
        right = np.array([np.mean(fit.proportions("doc").argmax(1) == authors) for fit in fits])
        paired = np.maximum(right, 1 - right)
        print(f"| {name} | {paired.mean():.3f} | {paired.min():.3f} |", flush=True)


if __name__ == "__main__":
    main()
