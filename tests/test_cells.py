"""Cells are taken as typed, and a reading that could go two ways is an error."""

import datetime

import openpyxl
import pandas as pd
import pyarrow
import pytest

import hiertopics as ht

LEVELS = ["c", "item"]


@pytest.fixture
def read(tmp_path):
    def read_text(content, levels=LEVELS, encoding_used="utf-8", name="a.csv", **options):
        (tmp_path / name).write_bytes(content.replace(" / ", "\n").encode(encoding_used))
        return ht.read(tmp_path / name, levels, **options)

    return read_text


def sort_rows(cells):
    frame = pd.DataFrame({"item": [*range(len(cells))], "key": cells})
    return ht.Corpus.from_table(frame, ["item"], order={"item": "key"}).to_nested()


def test_the_vocabulary_of_the_fit_decides_what_is_blank():
    old = {"c": [*"aabb"], "item": ["None", "E11", "Flu", "E11"]}
    fit = ht.Model("I-det, P-det").fit(ht.Corpus.from_table(old, LEVELS))
    new = fit.transform({"c": [*"zzz"], "item": ["None", "None", "E11"]})
    assert new.corpus.nodes("item")["symbol"].tolist() == ["None", "None", "E11"]


@pytest.mark.parametrize(
    ("rows", "skipped", "kept"),
    [
        ("Anna,Milk,2 / Anna,Tea,3 / Anna,Total,5 / Tom,Milk,4 / Tom,Tea,1 / Tom,Total,5", 10, 20),
        ("a,Milk,2 / a,Tea,2 / a,All,4", 4, 8),
        ("a,Milk,1 / a,Tea,3 / a,Total,4", 4, 8),
    ],
)
def test_full_rows_that_add_up_need_a_choice(read, rows, skipped, kept):
    with pytest.raises(ht.InputError, match=r"row 3 under the header may be a row of totals"):
        read(f"c,item,qty / {rows}", counts="qty")
    for totals, expected in (("skip", skipped), ("keep", kept)):
        assert read(f"c,item,qty / {rows}", counts="qty", totals=totals).size(1) == expected


def test_the_subtotal_of_a_single_row_is_skipped(read):
    rows = "a,Milk,2 / a,Tea,3 / a Total,,5 / b,Tea,2 / b Total,,2 / Grand Total,,7"
    corpus = read(f"c,item,qty / {rows}", counts="qty")
    assert corpus.nodes("c")["id"].tolist() == ["a", "b"] and corpus.size(1) == 7


def test_a_known_blank_symbol_is_still_missing_as_an_id():
    corpus = ht.Corpus.from_table({"c": ["1", "2"], "item": ["NA", "Flu"]}, LEVELS)
    new = ht.Corpus.from_table({"c": ["3", "NA", "NA"], "item": ["NA"] * 3}, like=corpus)
    assert new.to_nested() == [{"id": "3", "children": ["NA"]}, ["NA"], ["NA"]]


def test_only_a_number_matches_without_its_zero_decimals():
    corpus = ht.Corpus.from_table({"c": ["a", "a"], "item": ["E11", "17"]}, LEVELS)
    new = ht.Model("I-det, P-det").fit(corpus).transform({"c": [*"zz"], "item": ["E11.0", "17.0"]})
    assert new.corpus.nodes("item")["symbol"].tolist() == [None, "17"]


def test_metadata_of_files_takes_join_on_and_sheet(tmp_path):
    (tmp_path / "texts").mkdir()
    for name in "ab":
        (tmp_path / "texts" / f"{name}.txt").write_text("oil")
    with pd.ExcelWriter(tmp_path / "m.xlsx") as writer:
        for sheet, years in (("old", [1, 2]), ("new", [3, 4])):
            frame = pd.DataFrame({"reply": [*"ab"], "name": [*"ba"], "year": years})
            frame.to_excel(writer, sheet_name=sheet, index=False)
    options = {"metadata": tmp_path / "m.xlsx", "sheet": "new"}
    with pytest.raises(ht.InputError, match="choose one with join_on"):
        ht.read(tmp_path / "texts", **options)
    corpus = ht.read(tmp_path / "texts", join_on=["name"], **options)
    assert corpus.nodes("doc")["year"].tolist() == [4, 3]
    with pytest.raises(ht.InputError, match="no column of the metadata names a file"):
        ht.read(tmp_path / "texts", metadata={})


def test_a_brand_named_total_is_data(read):
    assert len(read("c,item,note / Shell,fuel,x / BP,fuel, / Total,fuel,")) == 3


def test_ids_and_paths_are_never_merged(read, tmp_path):
    assert len(read("c,item / anna,x / ANNA,x / ann lee,x / ann_lee,x", ignore_case=True)) == 4
    (tmp_path / "texts").mkdir()
    for name in ("Notes.txt", "notes.txt"):
        (tmp_path / "texts" / name).write_text("oil")
    assert len(ht.read(tmp_path / "texts")) == len([*(tmp_path / "texts").iterdir()])


def test_a_stray_quote_is_an_error_and_a_quoted_cell_of_several_lines_is_read(read):
    text = 'body\tlabel / "Unclosed quote\ta / Plain row\tb / my screen is 15"\tc / last one\td'
    with pytest.raises(ht.InputError, match="line 2 has a stray quote"):
        read(text, levels=None, name="a.tsv", text="body")
    assert read('c,item / 1,"Hi / Thanks, Bob / Bye, Ann" / 2,x').size(1) == 2


def test_an_order_follows_the_type_of_its_column():
    hours = pd.date_range("2024-10-27 00:00", periods=4, freq="30min", tz="UTC")
    assert sort_rows(hours.tz_convert("Europe/Berlin")) == [0, 1, 2, 3]
    assert sort_rows(pd.Categorical([1, 22, 23], [22, 23, 1], ordered=True)) == [1, 2, 0]
    assert sort_rows(pd.Categorical(["mid", "high", "low"], ["low", "mid", "high"], True)) == [
        2,
        0,
        1,
    ]
    assert sort_rows([datetime.time(13), datetime.time(9, 30)]) == [1, 0]
    assert sort_rows(["13:00", "9:30:15", "09:30"]) == [2, 1, 0]
    assert sort_rows(pd.PeriodIndex(["2024Q2", "2023Q4"], freq="Q")) == [1, 0]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["25/12/65", "25/12/99", "25/12/05"], "two-digit year"),
        (["Mar-05", "Mar-20", "Apr-02"], "month's day or its year"),
        (["1.2", "1.9", "1.10"], "version or as a fraction"),
    ],
)
def test_an_order_with_two_readings_is_an_error(cells, cause):
    with pytest.raises(ht.InputError, match=cause):
        sort_rows(cells)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("c,item,n / a,x,1.000 / a,y,2.000", {"counts": "n"}, "as 1 or 1000"),
        ("c,item / a,x / #REF!,y / #REF!,z", {}, "#REF!.*data row 2"),
        ("17,Milk / 17,Tea / 18,Milk", {}, "header is missing"),
        ("17,Milk / 17,Tea / 18,Milk", {"levels": None}, "header is missing"),
        ("c,item / " + " / ".join(f"a,{5 + n / 7:.4f}" for n in range(50)), {}, "measurements"),
        ("x," * (1 << 20), {}, "limit for a header"),
        ("c,item / a,x", {"symbols": {"c": True}}, "is the name of one column, not True"),
    ],
    ids=["counts", "formula", "header", "header and levels", "measurements", "one line", "symbols"],
)
def test_a_table_that_would_be_misread_is_an_error(read, text, options, cause):
    with pytest.raises(ht.InputError, match=cause):
        read(text, **options)


def test_many_whole_numbers_are_said_to_be_labels(read):
    corpus = read("c,item / " + " / ".join(f"a,{n}" for n in range(30)))
    assert "30 different numbers in item are taken as labels" in corpus.notes[1]


def test_other_columns_stay_as_typed(read):
    nodes = read("c,item,code,ver,price / a,x,12E3,1.10,2.50 / b,x,7,1.2,3.10").nodes("c")
    assert nodes[["code", "ver", "price"]].to_numpy().tolist() == [
        ["12E3", "1.10", 2.5],
        ["7", "1.2", 3.1],
    ]


def test_ids_are_as_the_user_sees_them(read):
    assert len(read('{"c": 7, "item": "x"} / {"c": "7", "item": "y"}', name="a.jsonl")) == 1
    corpus = ht.Corpus.from_table({"ID": ["k", "m"], "body": ["oil", "tea"]}, text="body")
    assert corpus.nodes("doc")["id"].tolist() == ["k", "m"]


def test_a_parquet_folder_is_one_table_and_its_bytes_are_text(tmp_path):
    for part, customer in enumerate([b"A", b"B"]):
        pd.DataFrame({"c": [customer], "item": [b"tea"]}).to_parquet(
            tmp_path / f"part-{part}.parquet"
        )
    (tmp_path / "_SUCCESS").touch()
    assert ht.read(tmp_path, LEVELS).to_nested() == [
        {"id": name, "children": ["tea"]} for name in "AB"
    ]


@pytest.mark.parametrize(
    ("row", "encoding"),
    [
        ("Ann,£5", "cp1252"),
        ("Muñoz,piña", "cp1252"),
        ("José,crème brûlée", "cp1252"),
        ("Müller,Käse", "cp1252"),
        ("1,молоко и хлеб", "cp1251"),
        ("1,牛乳とパン", "iso2022_jp"),
        ("\x1b[31m1,x / " + "1,x / " * 60_000 + "1,café", "utf-8"),
    ],
    ids=lambda value: value[-12:],
)
def test_an_encoding_is_detected(read, row, encoding):
    assert read(f"c,item / {row}", encoding_used=encoding).vocabulary()[-1] == row.split(",")[-1]


def test_unusual_types_of_column_are_read():
    tags = pd.array([["a"], ["b", "c"]], pd.ArrowDtype(pyarrow.list_(pyarrow.string())))
    frame = pd.DataFrame({"tags": tags, "wait": pd.to_timedelta([1, 2], "D"), "flag": [True, 1]})
    assert ht.Corpus.from_table(frame, ["wait"]).vocabulary() == (
        "1 days 00:00:00",
        "2 days 00:00:00",
    )
    assert ht.Corpus.from_table(frame, ["flag"]).vocabulary() == ("True", "1")
    assert ht.Corpus.from_table(frame, ["tags"]).vocabulary() == ("a", "b", "c")
    assert ht.Corpus.from_table(pd.DataFrame([[["a", "b"]]]), ["0"]).vocabulary() == ("a", "b")


def test_a_chain_needs_a_declared_order(read):
    with pytest.raises(ht.InputError, match="no declared order"):
        ht.zoo.hmm(2, 2).fit(read("c,item / a,x / a,y"))


class TestWorkbooks:
    @pytest.fixture
    def book(self):
        book = openpyxl.Workbook()
        for row in (LEVELS, [7, "Milk"], [12, "Tea"]):
            book.active.append(row)
        return book

    @pytest.fixture
    def read(self, book, tmp_path):
        def read_book(**options):
            book.save(tmp_path / "a.xlsx")
            return ht.read(tmp_path / "a.xlsx", LEVELS, **options).nodes("c")["id"].tolist()

        return read_book

    def test_ids_keep_their_zeros_and_a_hidden_sheet_is_passed_over(self, book, read):
        book.active["A2"].number_format = book.active["A3"].number_format = "00000"
        book.copy_worksheet(book.active).sheet_state = "hidden"
        assert read() == ["00007", "00012"]

    @pytest.mark.parametrize("cell", ["#REF!", "=B2"])
    def test_a_formula_with_no_result_is_an_error(self, book, read, cell):
        book.active["B3"] = cell
        with pytest.raises(ht.InputError, match=r"'item' has #.*data row 2"):
            read()

    def test_hidden_rows_need_a_choice(self, book, read):
        book.active.row_dimensions[2].hidden = True
        with pytest.raises(ht.InputError, match=r"row 2.*hidden_rows"):
            read()
        assert (read(hidden_rows="skip"), read(hidden_rows="keep")) == (["12"], ["7", "12"])
