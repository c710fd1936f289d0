"""Compare the junk among four methods' phrases, labelled without their source.

    python scripts/phrase_quality.py TEXTS.txt > phrases.txt
    python scripts/phrase_quality.py TEXTS.txt --junk junk.txt

The first lists 200 phrases from each method's top 2,000, mixed and numbered. Put the numbers of
those that are junk in a file, and the second gives each method's share.
"""

import argparse
import random
import warnings
from pathlib import Path

from gensim_peer import mine_phrases, run_remotely

import hiertopics as ht

TOP, DRAWN = 2000, 200


def by_tomotopy(sentences: list[list[str]]) -> list[str]:
    import tomotopy

    corpus = tomotopy.utils.Corpus()
    for words in filter(None, sentences):
        corpus.add_doc(words)
    with warnings.catch_warnings(action="ignore"):
        found = corpus.extract_ngrams(max_cand=TOP, normalized=True)
    return [" ".join(candidate.words) for candidate in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts")
    parser.add_argument("--junk", type=Path)
    options = parser.parse_args()
    corpus, whole = ht.read(options.texts), ht.read(options.texts, stop_words=())
    # gensim has its own way with stop words. tomotopy and the paper need them dropped first.
    with_stops, without = ([s for doc in c.to_nested() for s in doc] for c in (whole, corpus))
    paper = ht.Phrases.learn(corpus, ht.BranchingRule()).table
    ranked = {
        "default": list(ht.Phrases.learn(corpus).table["phrase"]),
        "gensim": run_remotely(mine_phrases, with_stops)[1],
        "tomotopy": by_tomotopy(without),
        "paper's rule": list(paper.sort_values("count", ascending=False, kind="stable")["phrase"]),
    }
    rng = random.Random(1)
    drawn = {name: rng.sample(own[:TOP], min(DRAWN, len(own))) for name, own in ranked.items()}
    mixed = sorted({phrase for own in drawn.values() for phrase in own})
    if options.junk is None:
        print(*(f"{number} {phrase}" for number, phrase in enumerate(mixed)), sep="\n")
        return
    junk = {mixed[int(number)] for number in options.junk.read_text().split()}
    for name, own in drawn.items():
        print(f"{name}: {len(junk & set(own))} of {len(own)}, from {len(ranked[name]):,} phrases")


if __name__ == "__main__":
    main()
