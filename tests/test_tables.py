"""Tables, matrices and their controls."""

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import scipy.sparse

import hiertopics as ht

LEVELS = ["customer", "invoice", "item"]
SHOP = {
    "customer": ["ann", None, "bob", "ann", None, "ann", None],
    "invoice": [2, 5, 2, 1, 6, 2, 5],
    "item": ["a1", "b1", "a1", "c1", "a1", "b1", None],
    "name": ["Mug", "Tea", "mug (old)", None, "Mug", "Tea", None],
    "quantity": [2, 1, -1, 0, 1, 1, 1],
    "day": [
        "14/03/2024",
        "1/1/2024",
        "2/1/2024",
        "02/04/2023",
        "1/1/2024",
        "14/03/2024",
        "1/1/2024",
    ],
    "country": ["FR", "NA", "ES", "FR", "NA", "FR", "NA"],
}


def shop(**options):
    return ht.Corpus.from_table(pd.DataFrame(SHOP), LEVELS, **options)


def symbols(nodes):
    if isinstance(nodes, dict):
        return symbols(nodes["children"])
    return [symbols(node) for node in nodes] if isinstance(nodes, list) else nodes


@pytest.mark.parametrize("kind", [pd.DataFrame, polars.DataFrame, pyarrow.table, dict])
def test_rows_group_as_they_first_appear_and_missing_ids_never_merge(kind):
    corpus = ht.Corpus.from_table(kind(SHOP), LEVELS)
    assert symbols(corpus.to_nested()) == [
        [["a1", "b1"], ["c1"]],
        [["b1", None]],
        [["a1"]],
        [["a1"]],
    ]
    assert corpus.nodes("customer")["id"].tolist() == ["ann", None, "bob", None]
    assert corpus.nodes("invoice")["id"].tolist() == [2, 1, 5, 2, 6]
    assert corpus.nodes("item")["row"].tolist() == [0, 5, 3, 1, 6, 2, 4]
    assert "3 rows have no customer" in " ".join(corpus.notes)


def test_grouping_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 6, (300, 4)), columns=[*LEVELS, "time"])
    expected = {}
    for customer, invoice, item, time in frame.to_numpy().tolist():
        expected.setdefault(customer, {}).setdefault(invoice, []).append((time, item))
    expected = [
        [[item for _, item in sorted(rows, key=lambda row: row[0])] for rows in invoices.values()]
        for invoices in expected.values()
    ]
    assert (
        symbols(ht.Corpus.from_table(frame, LEVELS, order={"item": "time"}).to_nested()) == expected
    )


def test_other_columns_go_to_the_outermost_level_that_they_describe():
    corpus = shop()
    assert corpus.nodes("customer")["country"].tolist() == ["FR", "NA", "ES", "NA"]
    assert corpus.nodes("invoice")["day"][1] == pd.Timestamp("2023-04-02")
    assert corpus.nodes("item")["quantity"].tolist() == [2, 1, 0, 1, 1, -1, 1]


def test_order_is_declared_by_a_column_or_as_row_order():
    corpus = shop(order={"invoice": "day", "item": True})
    assert corpus.nodes("invoice")["id"].tolist()[:2] == [1, 2]
    assert [level.is_ordered for level in corpus.tree] == [False, True, True]


def test_counts_filters_labels_and_inner_symbols():
    corpus = shop(
        counts="quantity", where="quantity >= 0", labels="name", symbols={"customer": "country"}
    )
    assert corpus.to_nested()[0] == {
        "id": "ann",
        "symbol": "FR",
        "children": [{"id": 2, "children": ["a1", "a1", "b1"]}],
    }
    assert corpus.labels() == ("Mug", "Tea")
    assert corpus.notes[:3] == (
        "Kept 5 of 7 rows.",
        "Dropped 1 rows by the filter on quantity.",
        "Dropped 1 rows whose quantity is 0.",
    )


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("country = FR", 3),
        ("name = MUG", 2),
        ("day <= 2024", 7),
        ("customer !=", 4),
        ("day < 2024-01-02", 4),
        (["invoice == 2", "item != a1"], 1),
    ],
)
def test_filters_compare_text_numbers_and_dates(where, rows):
    assert shop(where=where).size(2) == rows


def test_symbols_stay_as_typed_unless_case_is_ignored():
    def read(*cells, **options):
        return ht.Corpus.from_table({"item": cells}, ["item"], **options).to_nested()

    assert read("milk", "Milk ", "Milk", "Shh", "SHH") == ["milk", "Milk", "Milk", "Shh", "SHH"]
    assert read("milk", "Milk ", "Milk", ignore_case=True) == ["Milk"] * 3
    assert read("null", "none", "word") == ["null", "none", "word"]
    assert read("12", "NA", "x7") == ["12", None, "x7"]


def test_an_id_typed_in_full_width_joins_its_twin():
    table = {"basket": ["101", "１０１", "１０２"], "item": ["tea", "milk", "tea"]}
    corpus = ht.Corpus.from_table(table, ["basket", "item"])
    assert corpus.nodes("basket")["id"].tolist() == ["101", "１０２"]
    assert len(ht.Corpus.from_table(table, ["basket", "item"], exact=True)) == 3


def test_texts_join_under_their_ids_and_an_empty_one_keeps_its_row():
    table = {"who": ["b", "a", "b", "c"], "body": ["Oil rose", "Tea fell", "Gas too", None]}
    joined = ht.Corpus.from_table(table, ["who", "word"], text="body")
    assert symbols(joined.to_nested()) == [["oil", "rose", "gas"], ["tea", "fell"], []]
    apart = ht.Corpus.from_table(pd.DataFrame(table, index=[9, 8, 7, 6]), text="body")
    assert apart.levels == ("doc", "sentence", "word")
    assert apart.nodes("doc")["id"].tolist() == [9, 8, 7, 6]


def test_metadata_joins_by_shared_columns_and_cells_may_list_symbols():
    table = {"basket": [1, 2, 3], "items": [["a", "b"], ["b"], ["c"]]}
    facts = {"Basket": ["2", "1.0"], "shop": ["north", "south"]}
    corpus = ht.Corpus.from_table(table, ["store=shop", "basket", "items"], metadata=facts)
    assert corpus.nodes("store")["id"].tolist() == ["south", "north", None]
    assert symbols(corpus.to_nested()) == [[["a", "b"]], [["b"]], [["c"]]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"levels": None}, "columns are customer, invoice, .*hiertopics search FILE --levels"),
        ({"levels": ["client", "item"]}, "no column is named 'client'"),
        ({"counts": "quantity"}, "has -1 in data row 3"),
        ({"order": {"item": "name"}}, "all numbers or all dates"),
        ({"order": {"shop": True}}, "no level 'shop'"),
        ({"symbols": {"customer": "invoice"}}, "data rows 1 and 4 differ"),
        ({"where": "quantity"}, "comparisons"),
        ({"where": "quantity > many"}, "with a number"),
        ({"where": "quantity > 9"}, "no rows"),
        ({"min_count": 2}, "for text"),
        ({"colour": 2}, "no option colour"),
        ({"metadata": {"customer": ["ann", "ann"], "age": [1, 2]}}, "different rows"),
    ],
)
def test_bad_controls_name_their_cause(options, cause):
    with pytest.raises(ht.InputError, match=cause):
        ht.Corpus.from_table(SHOP, **{"levels": LEVELS} | options)


def test_a_date_that_reads_two_ways_needs_a_word_from_the_user():
    table = {"item": ["x", "y"], "day": ["01/02/2024", "02/01/2024"]}
    with pytest.raises(ht.InputError, match="dayfirst"):
        ht.Corpus.from_table(table, ["item"], order={"item": "day"})
    for dayfirst, expected in ((True, ["y", "x"]), (False, ["x", "y"])):
        corpus = ht.Corpus.from_table(table, ["item"], order={"item": "day"}, dayfirst=dayfirst)
        assert corpus.to_nested() == expected


def test_matrices_and_bags_of_words():
    counts, words = np.array([[2, 0, 1], [0, 0, 0], [0, 1, 0]]), ["a", "b", "c"]
    for corpus in (
        ht.Corpus.from_counts(scipy.sparse.coo_matrix(counts), words),
        ht.Corpus.from_counts(pd.DataFrame(counts, columns=words)),
        ht.Corpus.from_bow([[(0, 2), (2, 1)], [], [(1, 1)]], dict(enumerate(words))),
    ):
        assert symbols(corpus.to_nested()) == [["a", "a", "c"], [], ["b"]]
    with pytest.raises(ht.InputError, match="whole numbers"):
        ht.Corpus.from_counts(counts / 4)


def test_a_table_survives_saving_and_new_tables_are_read_alike(tmp_path):
    corpus = shop(labels="name", order={"invoice": "day"})
    ht.Model("I-det, P-det, P-det").fit(corpus).save(tmp_path / "fit")
    fit = ht.load(tmp_path / "fit")
    for level in LEVELS:
        pd.testing.assert_frame_equal(fit.corpus.nodes(level), corpus.nodes(level))
    assert fit.top_symbols(1)[0] == ["Mug"]
    assert fit.transform(pd.DataFrame(SHOP)).corpus.to_nested() == corpus.to_nested()


def test_new_tables_match_known_symbols_however_they_are_typed():
    old = ht.Corpus.from_table(
        {"who": [1, 1, 2], "item": ["10", "Milk", "Milk"]}, ["who", "item"], ignore_case=True
    )
    new = ht.Model("I-det, P-det").fit(old).transform({"who": [5, 5], "item": [10, "milk"]})
    assert new.corpus.nodes("item")["symbol"].tolist() == ["10", "Milk"] and not new.unknown


def test_an_index_is_no_key_and_odd_columns_can_be_saved(tmp_path):
    frame = pd.DataFrame(
        {"who": [*"abc"], "item": [*"xyz"], "wait": pd.to_timedelta([1, None, 2], "D")}
    )
    facts = pd.DataFrame({"who": [*"abc"], "age": [3, 2, 1]}).sort_values("age")
    ht.Corpus.from_table(frame.iloc[1:], frame.columns[:2], metadata=facts).save(
        tmp_path / "corpus"
    )
    assert ht.load(tmp_path / "corpus").nodes("who")["age"].tolist() == [2, 1]


def test_a_vectorizers_vocabulary_maps_words_to_columns():
    corpus = ht.Corpus.from_counts([[0, 2], [1, 0]], {"zebra": 1, "apple": 0})
    assert corpus.to_nested() == [["zebra", "zebra"], ["apple"]]


def test_polars_may_have_columns_of_lists():
    table = polars.DataFrame({"body": ["oil", "tea"], "tags": [["a", "b"], ["c"]]})
    assert ht.Corpus.from_table(table, text="body").vocabulary() == ("oil", "tea")


@pytest.mark.parametrize(
    ("where", "kept"), [("m <= 0.2", ["tea", "mug"]), ("m > 0.2", ["jam"]), ("m = 0.1", ["tea"])]
)
def test_where_compares_in_the_columns_precision(where, kept):
    frame = pd.DataFrame({"item": ["tea", "mug", "jam"], "m": pd.array([0.1, 0.2, 0.3], "float32")})
    assert ht.Corpus.from_table(frame, ["item"], where=where).to_nested() == kept


def test_a_grouped_series_is_a_table():
    frame = pd.DataFrame({"customer": [*"aab"], "item": ["tea", "tea", "jam"], "n": [1, 1, 1]})
    levels = ["customer", "item"]
    grouped = ht.Corpus.from_table(frame.groupby(levels)["n"].sum(), levels, counts="n")
    assert grouped.to_nested() == ht.Corpus.from_table(frame, levels).to_nested()
