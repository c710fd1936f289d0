"""Nested lists and files, good and bad."""

import gzip
import json

import numpy as np
import pytest
from trees import LEAVES_ONLY, LEVELS, WITH_GAPS

import hiertopics as ht


def test_rows_follow_the_input():
    corpus = ht.Corpus.from_nested([[["b", None], []], [], [["a", "b"]]], LEVELS)
    words = corpus.nodes("word")
    assert words["symbol"].tolist() == ["b", None, "a", "b"]
    assert words["parent"].tolist() == [0, 0, 2, 2]
    assert words["position"].tolist() == [0, 1, 0, 1]
    assert corpus.nodes("sentence")["parent"].tolist() == [0, 0, 2]
    assert len(corpus) == 3 and corpus.vocabulary() == ("b", "a")


@pytest.mark.parametrize(
    "data",
    [
        LEAVES_ONLY,
        ["a", None, 7, "7", "😀"],
        [[[[[[[["deep"]]]]]]], []],
        [{"id": "007", "symbol": "x", "children": [{"id": 7, "symbol": "a"}, None]}, []],
    ],
)
def test_nested_lists_come_back_as_they_were(data):
    assert ht.Corpus.from_nested(data).to_nested() == data


def test_other_spellings_give_the_same_tree():
    once = ht.Corpus.from_nested(WITH_GAPS).to_nested()
    assert once == ht.Corpus.from_nested(once).to_nested()
    loose = (np.array([1, 2]), None, {"id": None}, (np.str_("a"),))
    assert ht.Corpus.from_nested(loose).to_nested() == [[1, 2], [], [], ["a"]]


def test_ids_keep_their_type():
    docs = [{"id": name, "children": ["a"]} for name in ("007", 7, None, 2**70)]
    assert ht.Corpus.from_nested(docs).nodes(0)["id"].tolist() == ["007", 7, None, 2**70]


def test_a_corpus_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        ht.Corpus.from_nested(["a", "b"]).tree[0].symbols[0] = 1


@pytest.mark.parametrize(
    ("data", "levels", "cause"),
    [
        ([[["a"]], [["b"], "c"]], None, r"data\[1\]\[1\] is the symbol 'c'.*uneven"),
        ([[], [None]], None, "no symbols at all"),
        ([], None, "no symbols at all"),
        ("text", None, "must be a list"),
        ([["a", 1.5]], None, r"data\[0\]\[1\] has the symbol 1.5"),
        ([[1, True]], None, "has the symbol True"),
        ([{"symbol": ["a"]}], None, "has the symbol"),
        ([{"kids": ["a"]}], None, "has the key 'kids'"),
        ([{"children": "abc"}], None, "not a list"),
        ([[[[[[[[["a"]]]]]]]]], None, "more than 8 levels"),
        ([["a"]], ["doc"], "names 1 levels.*has 2"),
        ([["a"]], ["doc", "doc"], "different names"),
        ([["a"]], "ab", "list of names"),
    ],
)
def test_bad_data_names_its_cause(data, levels, cause):
    with pytest.raises(ht.InputError, match=cause):
        ht.Corpus.from_nested(data, levels)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["data.json", "data.json.gz"])
def test_files_as_people_save_them(tmp_path, name, encoding):
    data = [["café", "東京"], ["😀"]]
    content = json.dumps(data, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert ht.read(tmp_path / name).to_nested() == data


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.json", b'[["a", "b"], ["c"', "cut off"),
        ("cut.json.gz", gzip.compress(b'[["a", "b"]]')[:-6], "cut off"),
        ("empty.json", b"", "empty"),
        ("deep.json", b"[" * 100_000, "limit is 8 levels"),
        ("object.json", b'{"a": 1}', "must be a list"),
        ("absent.json", None, "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_their_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ht.InputError, match=cause) as error:
        ht.read(tmp_path / name)
    assert name in str(error.value)
