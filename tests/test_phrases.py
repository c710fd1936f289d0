"""Phrase mining and segmentation, against naive counting."""

from collections import Counter

import numpy as np
import pytest

import hiertopics as ht


def naive_phrases(groups, delta, gamma):
    counts = Counter(
        tuple(group[i:j])
        for group in groups
        for i in range(len(group))
        for j in range(i + 1, len(group) + 1)
        if None not in group[i:j]
    )
    most_followed = Counter()
    for sequence, count in counts.items():
        most_followed[sequence[:-1]] = max(most_followed[sequence[:-1]], count)
    return {
        sequence: count
        for sequence, count in counts.items()
        if len(sequence) > 1 and count > delta and most_followed[sequence] < gamma * count
    }


def naive_segments(group, phrases):
    segments = []
    while group:
        size = max([1, *(len(p) for p in phrases if tuple(group[: len(p)]) == p)])
        segments.append(group[0] if size == 1 else " ".join(group[:size]))
        group = group[size:]
    return segments


def random_groups(rng, alphabet):
    symbols = np.array([*alphabet * 8, None], object)
    groups = [list(rng.choice(symbols, rng.integers(0, 16))) for _ in range(rng.integers(1, 9))]
    return [*groups, *groups[: rng.integers(3)], ["a"]]


def counts_of(phrases):
    table = phrases.table
    return dict(zip(table["phrase"], table["count"], strict=True))


@pytest.mark.parametrize("seed", range(300))
def test_the_papers_rule_equals_naive_counting(seed):
    rng = np.random.default_rng(seed)
    alphabet = "abcd"[: rng.integers(1, 5)]
    groups, delta = random_groups(rng, alphabet), int(rng.integers(4))
    gamma = float(rng.choice([0.3, 0.5, 0.75, 0.9, 1]))
    phrases = ht.Phrases.learn(ht.Corpus.from_nested(groups), ht.BranchingRule(delta, gamma))
    expected = naive_phrases(groups, delta, gamma)
    assert counts_of(phrases) == {" ".join(words): count for words, count in expected.items()}
    for data in (groups, random_groups(rng, alphabet + "z")):
        segmented = phrases.segment(ht.Corpus.from_nested(data)).to_nested()
        assert segmented == [naive_segments(group, expected) for group in data]


def test_overlapping_occurrences_count():
    phrases = ht.Phrases.learn(ht.Corpus.from_nested([list("aaaa")]), ht.BranchingRule())
    assert counts_of(phrases) == {"a a": 3, "a a a": 2}


def test_a_phrase_can_begin_a_longer_one():
    corpus = ht.Corpus.from_nested([["new", "york", "city"]] * 2 + [["new", "york", "times"]])
    phrases = ht.Phrases.learn(corpus, ht.BranchingRule())
    assert counts_of(phrases) == {"new york": 3, "new york city": 2, "york city": 2}
    assert phrases.segment(corpus).to_nested() == [["new york city"]] * 2 + [["new york", "times"]]


def test_phrases_are_told_apart_by_their_words_and_not_their_text():
    corpus = ht.Corpus.from_nested([["a b", "c"], ["a", "b c"], ["a", "b"]] * 2 + [["a b"]])
    segmented = ht.Phrases.learn(corpus, ht.BranchingRule()).segment(corpus)
    assert len(segmented.vocabulary()) == 4


def test_a_long_repeat_takes_linear_room():
    corpus = ht.Corpus.from_nested([["a"] * 100_000])
    phrases = ht.Phrases.learn(corpus, ht.BranchingRule(gamma=1))
    assert len(phrases) == 99_998
    assert len(phrases.segment(corpus).tree[-1]) == 2


def filler(rng, words):
    return " ".join(f"w{number}x" for number in rng.integers(300, size=words))


def texts_with(planted, times=20):
    rng = np.random.default_rng(0)
    with_phrase = [f"{filler(rng, 4)} {text} {filler(rng, 4)}." for text in planted * times]
    return with_phrase + [f"{filler(rng, 5)} of the {filler(rng, 5)}." for _ in range(200)]


def test_the_default_keeps_stop_words_inside_and_never_crosses_punctuation():
    planted = ["the Mixtures of Experts in", "hidden Markov model", "apples, oranges", "up. Down"]
    corpus = ht.Corpus.from_texts(texts_with([*planted, "mixtures of experts"]))
    phrases = ht.Phrases.learn(corpus)
    assert counts_of(phrases) == {"mixtures of experts": 40, "hidden markov model": 20}
    assert "mixtures of experts" in phrases.segment(corpus).to_nested()[0][0]


def test_the_default_counts_duplicated_text_once():
    texts = texts_with(["hidden Markov model"])
    once, repeated = (ht.Corpus.from_texts(t) for t in (texts, texts + texts[:3] * 50))
    assert ht.Phrases.learn(repeated).table.equals(ht.Phrases.learn(once).table)
    assert len(ht.Phrases.learn(ht.Corpus.from_texts(["Oil prices rose sharply."] * 99))) == 0


def test_a_phrase_level_keeps_every_word_and_can_be_searched():
    corpus = ht.Corpus.from_texts(texts_with(["Mixtures of Experts"]), levels=["doc", "word"])
    phrases = ht.Phrases.learn(corpus)
    levelled = phrases.segment(corpus, level="phrase")
    assert levelled.levels == ("doc", "phrase", "word")
    assert ["mixtures", "experts"] in levelled.to_nested()[0]
    assert levelled.tree[-1].decoded() == corpus.tree[-1].decoded()
    for segmented in (levelled, phrases.segment(corpus)):
        vector = ["I-det", "P-dep", "P-det"][: len(segmented.levels)]
        assert np.isfinite(ht.Model(vector, 2).fit(segmented, iterations=2, warm_up=2).elbo)


@pytest.mark.parametrize("rule", [None, ht.BranchingRule()])
def test_saved_phrases_segment_alike(tmp_path, rule):
    corpus = ht.Corpus.from_texts(texts_with(["mixtures of experts", "東京 タワー"]))
    phrases = ht.Phrases.learn(corpus, rule)
    phrases.save(tmp_path / "phrases")
    loaded = ht.load(tmp_path / "phrases")
    assert len(loaded) >= 2
    assert loaded.table.equals(phrases.table)
    assert loaded.segment(corpus).to_nested() == phrases.segment(corpus).to_nested()


@pytest.mark.parametrize("rule", [None, ht.BranchingRule()])
@pytest.mark.parametrize("data", [[["a"]], [["a", "b"], [], [None, "c"]], ["a", "b", "c"]])
def test_nothing_repeated_gives_single_words(rule, data):
    corpus = ht.Corpus.from_nested(data)
    phrases = ht.Phrases.learn(corpus, rule)
    assert len(phrases) == len(phrases.table) == 0
    assert phrases.segment(corpus).to_nested() == data


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda: ht.BranchingRule(delta=-1), "delta"),
        (lambda: ht.BranchingRule(gamma=1.5), "gamma"),
        (lambda: ht.CollocationRule(longest=1), "longest"),
        (lambda: ht.Phrases.learn(["some text"]), "from_texts"),
        (lambda: ht.Phrases.learn(ht.Corpus.from_nested([["a"]]), rule="paper"), "rule"),
    ],
)
def test_bad_input_names_its_cause(act, cause):
    with pytest.raises(ht.InputError, match=cause):
        act()
