"""A filter keeps only the rows known to pass, and nothing of the others reaches any output."""

import io

import numpy as np
import pandas as pd
import pytest

import hiertopics as ht
from hiertopics.cli.main import main
from hiertopics.report.exports import as_csv, tables


def parse(text):
    return pd.read_csv(io.StringIO(text.replace(" / ", "\n")), dtype=str, keep_default_na=False)


def list_kept(cells, where, **options):
    table = {"item": [f"r{row}" for row in range(len(cells))], "x": cells}
    corpus = ht.Corpus.from_table(pd.DataFrame(table), ["item"], where=where, **options)
    return corpus.nodes("item")["row"].tolist()


@pytest.mark.parametrize(
    ("cells", "where", "options", "expected"),
    [
        (["no", "No", "NO", "yes"], "x != no", {"ignore_case": True}, [3]),
        (["no", "No", "NO", "yes"], ["x != no", "x != No", "x != NO"], {}, [3]),
        (["No", "yes"], "x != no", {}, [1]),
        (["no", "", "yes"], "x != no", {}, [2]),
        ([True, False], "x != 1", {}, [1]),
        (["TRUE", "FALSE"], "x != 1", {}, [1]),
        ([1, 0], "x != true", {}, [1]),
        (["none", "10mg", "20mg"], "x != none", {}, [1, 2]),
        (["NA", "EU1"], "x != NA", {}, [1]),
        (["Shh", "SHH"], "x = Shh", {"exact": True}, [0]),
        (["2023-12-31", "2024-01-01"], "x < 20240101", {}, [0]),
        (["2,50", "1.200,00", "999,00"], "x >= 1.000", {}, [1]),
        (["1.10", "1.1"], "x = 1.10", {}, [0]),
        (["17850.0", "12.0"], "x = 17850", {}, [0]),
        (["1", "2"], "x != 0", {}, [0, 1]),
        (["5", "NA", "-1"], "x > 0", {}, [0]),
        (["1", "0", "NA"], "x != 1", {}, [1]),
        (["yes", "no", "#N/A", "NULL"], "x != no", {}, [0]),
        (["None", "10mg"], "x = none", {}, [0]),
        (["yes", "#REF!"], "x != #REF!", {}, [0]),
        (["v1", "v1.0"], "x = v1", {}, [0]),
        (["2024-01-05", "2024-01-05 10:00", "2024-01-06"], "x = 2024-01-05", {}, [0, 1]),
        (["2024-01-05", "2023-01-05"], "x != 2024", {"exact": True}, [1]),
        ([True, False], "x != 1", {"exact": True}, [1]),
        (["TRUE", "TRUE"], "x != 0", {}, [0, 1]),
        (["a", "b"], ["item != r0", "x != a"], {}, [1]),
        (["a", "b"], None, {}, [0, 1]),
    ],
)
def test_a_filter_keeps_the_rows_known_to_pass(cells, where, options, expected):
    assert list_kept(cells, where, **options) == expected


@pytest.mark.parametrize(
    ("cells", "where", "cause"),
    [
        (["no", "No", "NO", "yes"], "x != no", "'no' and also 'No', 'NO'.*ignore_case"),
        (["anna", "ANNA"], "x = anna", "also 'ANNA'"),
        (["France", "Spain"], "x != France,Spain", "no row has the x 'France,Spain'"),
        (["2023-12-31"], "x < 45000", "with a date"),
        (["2023-12-31"], "x < 2024-01-01T00:00+09:00", "with a date"),
        (["1", "2", "3"], "x != 1,2", "no row has the x '1,2'"),
        (["yes", "no"], "x != 1", "no row has the x '1'"),
        (["Y", "N"], "x != true", "no row has the x 'true'"),
        (["yes", "no", "#REF!"], "x != no", "#REF!.*data row 3"),
        ([["a", "b"], "a", "c"], "x != a", "holds lists"),
        (pd.to_timedelta([1, 9], "D"), "x > 5", "holds durations"),
        (["a"], 5, "where takes comparisons"),
    ],
)
def test_an_unclear_filter_is_an_error(cells, where, cause):
    with pytest.raises(ht.InputError, match=cause):
        list_kept(cells, where)


def test_conditions_from_an_iterator_are_applied():
    assert list_kept(["a", "b", "c"], map("x != {}".format, "ab")) == [2]


def test_an_inherited_filter_stays_and_only_its_values_may_be_absent():
    frame = parse("c,item,consent / a,x,yes / b,y,no")
    corpus = ht.Corpus.from_table(frame, ["c", "item"], where="consent != no")
    for where in ([], None):
        assert len(ht.Corpus.from_table(frame, like=corpus, where=where)) == 1
    assert len(ht.Corpus.from_table(frame[:1], like=corpus)) == 1
    with pytest.raises(ht.InputError, match="no row has the c 'a,b'"):
        ht.Corpus.from_table(frame, like=corpus, where="c != a,b")


def test_a_filtered_directory_reports_no_excluded_file_name(tmp_path):
    for name in ("public/a.txt", "private/b.txt", "private/Zed Roe.pdf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("oil")
    corpus = ht.read(tmp_path, where="folder != private")
    assert corpus.nodes("doc")["id"].tolist() == ["public/a.txt"]
    assert corpus.notes[1] == "Skipped 1 that are hidden, linked folders or not text."
    (tmp_path / "private/b.txt").unlink()
    assert len(ht.read(tmp_path, like=corpus)) == 1


def test_a_filter_on_metadata_that_does_not_match_is_an_error():
    data = parse("c,item,date / Ann Lee,Milk,1 / Tom,Tea,2")

    def read(metadata, where="consent != no", **options):
        corpus = ht.Corpus.from_table(
            data, ["c", "item"], metadata=parse(metadata), where=where, **options
        )
        return corpus.nodes("c")["id"].tolist()

    with pytest.raises(ht.InputError, match=r"cannot be decided for data row 1.*'Ann Lee'"):
        read("c,consent / ann lee,no / Tom,yes")
    for exact in (False, True):
        where = ["consent !=", "consent != no"]
        assert read("c,consent / ann lee,no / Tom,yes", where, exact=exact) == ["Tom"]
    dated = "c,consent,date / Ann Lee,no,7 / Tom,yes,2"
    with pytest.raises(ht.InputError, match=r"cannot be decided for data row 1.*join_on"):
        read(dated)
    assert read(dated, join_on=["c"]) == ["Tom"]


def test_no_output_quotes_a_dropped_row_or_an_unused_category(tmp_path):
    frame = parse(
        "patient,item,consent / Ann,Milk,yes / Zed Roe,Rum,no / ZED ROE,Gin,no / P23,Rum,yes"
    )
    corpora = (
        ht.Corpus.from_table(frame, ["patient", "item"], where=["consent = yes", "patient != P23"]),
        ht.Corpus.from_table(frame.astype("category")[:1], ["patient", "item"]),
    )
    for corpus in corpora:
        fit = ht.Model("N-dep, P-det", 2).fit(corpus)
        ht.write_report(fit, tmp_path / "report.html")
        fit.save(tmp_path / "fit")
        page, saved = (tmp_path / "report.html").read_text(), (tmp_path / "fit").read_bytes()
        page = "".join(part.partition('"')[2] for part in f'"{page}'.split("base64,"))
        assert "Ann" in page and "P23" not in page
        for secret in ("Zed Roe", "ZED ROE", "Rum", "Gin"):
            assert secret not in page and f'"{secret}"'.encode() not in saved


@pytest.mark.parametrize("seed", range(40))
def test_a_filtered_file_reads_as_one_that_never_held_the_dropped_rows(seed, tmp_path):
    rng, row_count = np.random.default_rng(seed), 30
    choices = {
        "c": (["ann", "Bob", "007", "NA"], ["ANN", "bob", "7", "１", "#REF!"]),
        "item": (["Milk", "tea", "12", "None"], ["MILK", "Tea", "rum", ""]),
        "n": (["1", "2"], ["-1", "many", "1.000"]),
        "day": (["2024-01-05", "2024-03-01"], ["01/02/2024", "soon", ""]),
        "other": (["1.5", "3"], ["x", "1.10", "007"]),
    }
    is_kept = rng.permutation(row_count) < 12
    columns = {
        name: np.where(
            is_kept, rng.choice(rng.choice(kept, 3), row_count), rng.choice(dropped, row_count)
        )
        for name, (kept, dropped) in choices.items()
    }
    columns["item"][np.argmax(is_kept)] = "Milk"
    where, passing, failing = [
        ("flag = yes", ["yes"], ["no", ""]),
        ("flag != no", ["yes", "ok"], ["no", ""]),
        ("flag >= 2020", ["2020", "2024"], ["2019", "NA"]),
        ("flag !=", ["a", "b"], [""]),
    ][seed % 4]
    flags = np.where(is_kept, rng.choice(passing, row_count), rng.choice(failing, row_count))
    frame = pd.DataFrame(columns | {"flag": flags})
    options = {"counts": "n", "order": {"item": "day"}, "ignore_case": bool(seed & 4)}
    frame.to_csv(tmp_path / "all.csv", index=False)
    frame[is_kept].to_csv(tmp_path / "kept.csv", index=False)
    filtered = ht.read(tmp_path / "all.csv", ["c", "item"], where=where, **options)
    clean = ht.read(tmp_path / "kept.csv", ["c", "item"], **options)

    assert filtered.to_nested() == clean.to_nested()
    assert filtered.notes[0] == "Kept 12 of 30 rows." and filtered.notes[2:] == clean.notes[1:]
    assert filtered.notes[1].startswith("Dropped 18 rows by the filter on flag")
    fits = (
        ht.Model("N-dep, P-det", 2).fit(corpus, warm_up=0, iterations=2)
        for corpus in (filtered, clean)
    )
    for (name, actual), (_, expected) in zip(*map(tables, fits), strict=True):
        if "row" in expected:  # it points into the user's own file
            expected["row"] = np.flatnonzero(is_kept)[expected["row"]]
        assert as_csv(actual) == as_csv(expected), name


def test_a_new_frame_is_taken_whole_and_a_new_file_keeps_the_filter(tmp_path, capsys):
    frame = parse("c,item,year,consent / a,x,2022,yes / b,y,2024,yes / c,x,2024,no")
    corpus = ht.Corpus.from_table(frame, ["c", "item"], where="consent = yes")
    fit = ht.Model("N-dep, P-det", 2).fit(corpus)
    assert len(fit.transform(frame).proportions("c")) == 3
    fit.save(tmp_path / "fit")
    frame.to_csv(tmp_path / "new.csv", index=False)
    for clearing, expected in (([], ["b"]), (["--where", ""], ["b", "c"])):
        paths = str(tmp_path / "fit"), str(tmp_path / "new.csv")
        assert main(["apply", *paths, *clearing, "--where", "year >= 2023"]) == 0
        assert pd.read_csv(io.StringIO(capsys.readouterr().out))["c"].tolist() == expected
