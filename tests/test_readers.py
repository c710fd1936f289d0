"""Files and folders, as people save them."""

import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest

import hiertopics as ht

CLEAN = """customer,item,day
007,Café,2024-03-15
7,"Tea, green",2024-01-20
007,"Tea, green",2024-02-01
,Café,2024-04-25
"""
EXPECTED = [
    {"id": "007", "children": ["Tea, green", "Café"]},
    {"id": "7", "children": ["Tea, green"]},
    ["Café"],
]
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype=object)


def read(path):
    return ht.read(path, ["customer", "item"], order={"item": "day"}).to_nested()


def with_dates(style):
    return FRAME.assign(day=pd.to_datetime(FRAME["day"]).dt.strftime(style)).to_csv(index=False)


SAVED = {
    "clean.csv": CLEAN.encode(),
    "SHOUTED.CSV": CLEAN.replace("customer,item,day", "Customer, ITEM ,Day").encode(),
    "semicolons.csv": FRAME.to_csv(sep=";", index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "excel.txt": FRAME.to_csv(sep="\t", index=False).encode("utf-16"),
    "mac.tsv": FRAME.to_csv(sep="\t", index=False, lineterminator="\r").encode(),
    "windows.csv": CLEAN.encode("cp1252"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "titled.csv": f"Sales, by day\n\n{CLEAN},,\n \n{CLEAN.split()[0]}\nTotal,4,\n".encode(),
    "commas.csv": CLEAN.replace("\n", ",\n").encode(),
    "from_r.csv": CLEAN.replace("\n,", "\nNA,").encode(),
    "american.csv": with_dates("%m/%d/%y 8:26 PM").encode(),
    "german.csv": with_dates("%d.%m.%Y").encode(),
    "months.csv": with_dates("%b-%y").encode(),
    "zoned.csv": with_dates("%Y-%m-%dT00:30:00+09:00").encode(),
    "indexed.csv": FRAME.to_csv().encode(),
    "wrapped.json": b'{"count": 4, "data": %s}' % FRAME.to_json(orient="records").encode(),
    "spelled.csv": with_dates("%B %d, %Y").encode(),
    "records.json": FRAME.to_json(orient="records").encode(),
    "columns.json": FRAME.to_json().encode(),
    "lines.jsonl.gz": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "table.parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_table_gives_the_clean_corpus(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert read(tmp_path / name) == EXPECTED


def test_a_workbook_is_searched_for_its_sheet_and_header(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="cover")
        FRAME.assign(day=pd.to_datetime(FRAME["day"])).to_excel(
            book, startrow=3, startcol=1, index=False
        )
    assert read(tmp_path / "book.xlsx") == EXPECTED


def test_merged_cells_stand_for_each_of_their_rows(tmp_path):
    frame = pd.DataFrame(
        {"customer": [*"aaaabb"], "invoice": [1, 1, 2, 2, 3, 3], "item": [*"xyzxyz"]}
    )
    frame.to_csv(tmp_path / "plain.csv", index=False)
    with pd.ExcelWriter(tmp_path / "merged.xlsx") as book:
        frame.set_index([*frame]).assign(price=1).to_excel(book, startrow=2, startcol=1)
        sheet = book.sheets["Sheet1"]
        sheet["B1"] = "Sales"
        for cells in ("B1:E2", "D9:D11", "X50:Y60"):  # a title, a tall cell, and nothing
            sheet.merge_cells(cells)
        sheet["B13"], sheet["E13"] = "Total", 6
    merged, plain = (ht.read(tmp_path / name, [*frame]) for name in ("merged.xlsx", "plain.csv"))
    assert merged.to_nested() == plain.to_nested()


def workbook(folder, rows, merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_a_merged_header_and_merged_totals_are_no_data(tmp_path):
    rows = [["customer", "item", "count"], [None, None, "(units)"], ["a", "tea", 1]]
    rows += [[None, "jam", 2], [None, "Total", 3]]
    path = workbook(tmp_path, rows, ["A1:A2", "B1:B2", "A3:A5"])
    corpus = ht.read(path, ["customer", "item"], counts="count")
    assert corpus.to_nested() == [{"id": "a", "children": ["tea", "jam", "jam"]}]


@pytest.mark.parametrize(
    ("levels", "options"),
    [(["id", "body"], {}), (["id", "word"], {"text": "body"}), (["id", "tag"], {"counts": "body"})],
)
def test_a_merged_cell_that_might_count_several_times_is_refused(tmp_path, levels, options):
    path = workbook(tmp_path, [["id", "body", "tag"], ["a", 2, "x"], ["a", None, "y"]], ["B2:B3"])
    with pytest.raises(ht.InputError, match="'body' is merged across rows 2 to 3"):
        ht.read(path, levels, **options)


def test_a_workbooks_numbers_are_never_ambiguous(tmp_path):
    path = workbook(tmp_path, [["id", "item", "price"], [1, 2.5, 5], [1, 3, 1.234], [2, 3, None]])
    corpus = ht.read(path, ["id", "item"], where="price > 3")
    assert corpus.to_nested() == [{"id": "1", "children": ["2.5"]}]


@pytest.mark.parametrize(
    ("last", "extra"),
    [("Total,-,3", []), ("All,,3", []), ("a,Total,1", ["Total"])],
)
def test_a_full_last_row_is_one_of_totals_only_if_it_adds_up(tmp_path, last, extra):
    (tmp_path / "a.csv").write_text(f"customer,item,count\na,tea,2\na,jam,1\n{last}\n")
    corpus = ht.read(tmp_path / "a.csv", ["customer", "item"], counts="count")
    assert corpus.to_nested() == [{"id": "a", "children": ["tea", "tea", "jam", *extra]}]


@pytest.mark.parametrize("ids", ["123", "112", "0123"])
def test_ids_that_add_up_make_no_row_of_totals(tmp_path, ids):
    rows = [f"{own},tea" for own in ids[:-1]]
    (tmp_path / "a.csv").write_text("\n".join(["id,item", *rows, f"{ids[-1]},All"]))
    assert ht.read(tmp_path / "a.csv", ["id", "item"]).size(1) == len(ids)


def test_an_opendocument_file_is_read_unless_its_rows_are_merged(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.ods", engine="odf") as book:
        FRAME.to_excel(book, sheet_name="plain", index=False)
        nested = FRAME.sort_values("customer").set_index(["customer", "item"])
        nested.drop(columns="day").to_excel(book, sheet_name="merged")
    assert read(tmp_path / "book.ods") == EXPECTED
    with pytest.raises(ht.InputError, match="merged across rows"):
        ht.read(tmp_path / "book.ods", ["customer", "item"], sheet="merged")


def test_ids_stay_text_and_a_late_quote_loses_no_row(tmp_path):
    rows = [f"{row},x" for row in range(50_000)] + ['A7,"y, z"', '8,12" pipe', "008,x"]
    (tmp_path / "late.csv").write_text("\n".join(["id,item", *rows]))
    corpus = ht.read(tmp_path / "late.csv", ["id", "item"])
    assert corpus.nodes("id")["id"].tolist()[-3:] == ["49999", "A7", "008"]
    assert corpus.size(1) == len(rows) and corpus.vocabulary() == ("x", "y, z", '12" pipe')


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b'customer,item,day\n1,"a,1\n2,b,2\n3,"c",3\n', "line 2 has a stray quote"),
        ("a.csv", b'customer,item,day\n1,"a,1\n2,b,2\n', "line 2 has a stray quote"),
        ("a.csv", b"customer,item,day\n1,a,1\n2,tea, green,2\n", "line 3 has more cells"),
        ("a.csv", b"customer,item,item,day\n1,a,b,1\n", "more than one column"),
        (
            "a.csv",
            b'customer,item,day\n1,"a,1\n2,b,2\n3,pipe of 5",3\n',
            "line 2 has a stray quote",
        ),
        ("a.csv", b"customer,item,day\n1,a,1.200\n1,b,950\n", "two ways"),
        ("a.csv", b"customer,item,day\n1,a,23-12-25\n1,b,24-01-13\n", "four digits"),
        ("a.csv", b"", "empty"),
        ("a.jsonl", b'{"item": 1}\n{"item": ', "line 2"),
        ("a.xlsx", b"PK", "not a spreadsheet"),
        ("a.parquet", SAVED["table.parquet"][:-9], "not Parquet"),
        ("a.pdf", b"", "name it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_file_names_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ht.InputError, match=cause):
        read(tmp_path / name)


@pytest.fixture
def folder(tmp_path):
    files = {
        "b/10.txt": "Oil rose.\n\nGas fell.",
        "b/9.TXT": "",
        "a/1.md": "Tea",
        "loose.txt": "Rye",
    }
    for name, text in (
        files | {".git/x.txt": "hidden", "a/photo.jpg": "", "a/._1.md": "\0"}
    ).items():
        (tmp_path / "texts" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "texts" / name).write_text(text)
    return tmp_path / "texts"


def test_subfolders_become_levels(folder):
    corpus = ht.read(folder)
    assert corpus.levels == ("folder", "doc", "sentence", "word")
    assert corpus.nodes("folder")["id"].tolist() == ["a", "b", None]
    assert corpus.nodes("doc")["id"].tolist() == ["a/1.md", "b/9.TXT", "b/10.txt", "loose.txt"]
    assert "Skipped 3" in corpus.notes[1]


def test_the_user_names_and_chooses_the_levels_of_a_folder(folder, tmp_path):
    facts = [
        {"name": name, "year": year} for name, year in (("1", 3), ("9", 2), ("10", 1), ("loose", 0))
    ]
    (tmp_path / "facts.json").write_text(json.dumps(facts))
    levels = ["story", "paragraph", "word"]
    corpus = ht.read(folder, levels, metadata=tmp_path / "facts.json", order={"story": "year"})
    assert corpus.nodes("story")["year"].tolist() == [0, 1, 2, 3]
    assert corpus.to_nested()[1]["children"] == [["oil", "rose"], ["gas", "fell"]]


def test_new_files_are_read_like_the_old(folder, tmp_path):
    (tmp_path / "new.txt").write_text("Oil.\nRye and barley.")
    fit = ht.Model("I-det, I-det, P-det, P-det").fit(ht.read(folder))
    new = fit.transform(ht.read(tmp_path / "new.txt", like=fit.corpus))
    assert new.corpus.to_nested()[0][0]["children"] == [["oil"], ["rye", None]]
    assert new.unknown == {"word": 1}


def test_a_table_without_levels_lists_its_columns(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv")
    with pytest.raises(
        ht.InputError, match=r"are column 1, customer, item, day.*search /.*a.csv --levels"
    ):
        ht.read(tmp_path / "a.csv")


def test_metadata_finds_its_files_or_says_why_not(tmp_path):
    for name in ("x/1.txt", "x/2.txt", "y/1.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("oil")
    facts = {"no": [1, 2, 1], "file": ["2.txt", "1.txt", "1.txt"], "doc": ["a", "b", "c"]}
    docs = ht.read(tmp_path, metadata=facts | {"folder": ["x", "x", "y"]}).nodes("doc")
    assert docs["id"].tolist() == ["x/1.txt", "x/2.txt", "y/1.txt"]
    assert docs["doc"].tolist() == ["b", "a", "c"]
    with pytest.raises(ht.InputError, match="several files"):
        ht.read(tmp_path, metadata=facts)
    with pytest.raises(ht.InputError, match="both no and rank"):
        ht.read(tmp_path / "x", metadata={"no": [1, 2], "rank": [2, 1]})
