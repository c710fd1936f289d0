"""Files of format version 1. Every later release must open them, with the same answers.

They were written by `python tests/test_saved.py`, and are never written again.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import hiertopics as ht

FOLDER = Path(__file__).parent / "saved"
KINDS = ["corpus", "fit", "search", "topics", "phrase-topics", "phrases"]
NEW = ["Suffix trees and graphical models. Zebra"]


def made():
    themes = ["Graphical Models", "Suffix Trees"] * 30
    table = {
        "id": [f"{n:03}" for n in range(60)],
        "title": [f"w{n % 7} {theme} w{n % 11}. The end {n % 5}" for n, theme in enumerate(themes)],
        "day": np.arange("2024-01-01", 60, dtype="datetime64[D]").astype(str),
        "venue": ["north", "south", None] * 20,
    }
    corpus = ht.Corpus.from_table(table, text="title")
    model = ht.Model("N-dep, P-dep, sticky", 2, anchors={0: ["trees"]})
    return {
        "corpus": corpus,
        "fit": model.fit(corpus.with_states("doc", {0: 1}), starts=1),
        "search": ht.search(corpus, 2, allowed={"sentence": "P-det", "word": "P-det"}),
        "topics": ht.GibbsLDA(2).fit(corpus, 20),
        "phrase-topics": ht.PhraseLDA(2).fit(corpus, 20),
        "phrases": ht.Phrases.learn(corpus),
    }


def answers(saved):
    """Exact ones, and numbers."""
    if isinstance(saved, ht.Corpus):
        return [saved.to_nested(), saved.nodes("doc").to_csv(), saved.notes], []
    if isinstance(saved, ht.Phrases):
        return saved.segment(ht.Corpus.from_texts(NEW)).to_nested(), saved.table["score"].tolist()
    if isinstance(saved, ht.SearchResult):
        return [saved.finding, saved.table["vector"].tolist()], [
            *saved.table["elbo"],
            *answers(saved.best_drawn)[1],
        ]
    shares = [*saved.proportions("doc")[:5].ravel(), *saved.transform(NEW).proportions("doc")[0]]
    return [repr(saved.model), saved.corpus.nodes("doc").to_csv()], [*saved.trace, *shares]


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_file_gives_the_answers_that_it_gave(kind):
    exact, numbers = json.loads((FOLDER / "answers.json").read_text())[kind]
    found = json.loads(json.dumps(answers(ht.load(FOLDER / f"{kind}.hiertopics"))))
    assert found[0] == exact and found[1] == pytest.approx(numbers, abs=1e-3)


if __name__ == "__main__":
    things = made()
    for kind, thing in things.items():
        thing.save(FOLDER if kind == "search" else FOLDER / f"{kind}.hiertopics")
    (FOLDER / "result.hiertopics").rename(FOLDER / "search.hiertopics")
    (FOLDER / "answers.json").write_text(
        json.dumps({k: answers(thing) for k, thing in things.items()})
    )
