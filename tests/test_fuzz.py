"""Seeded damage to files. Every outcome is a result or a clear error."""

import gzip
import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hiertopics as ht
from hiertopics.data.readers import content

SAVED = sorted((Path(__file__).parent / "saved").glob("*.hiertopics"))
FRAME = pd.DataFrame(
    {
        "who": ["007", "Zoë", None, "7"],
        "item": ["a, b", 'c"d', "x\ny", "猫"],
        "day": ["2024-03-15", "2024-01-02", "2023-12-31", "2024-02-29"],
        "n": [1, 2, 0, 3],
    }
)
SCRAPS = [
    *'",;\t\n\r {}[]:-./\\\0',
    "NaN",
    "1e999",
    "9" * 30,
    "\ufeff",
    "null",
    "\x1b[0m",
    "é",
    "00",
]
CONTROLS = {"levels": ["who", "item"], "order": {"item": "day"}, "counts": "n", "where": "n < 3"}


def workbook():
    FRAME.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


FILES = {
    "a.csv": (FRAME.to_csv(index=False).encode(), CONTROLS),
    "a.tsv": (FRAME.to_csv(index=False, sep="\t").encode("utf-16"), {"text": "item"}),
    "a.csv.gz": (gzip.compress(FRAME.to_csv().encode(), mtime=0), CONTROLS),
    "a.jsonl": (FRAME.to_json(orient="records", lines=True).encode(), CONTROLS),
    "a.json": (json.dumps([{"id": 1, "children": [["a", None]]}, [[3]], []]).encode(), {}),
    "a.txt": ("Dr. Zoë re-used 1,500.\n\n“Oil” rose 👍🏽".encode(), {}),
    "a.parquet": (FRAME.to_parquet(), CONTROLS),
    "a.xlsx": (workbook(), CONTROLS),
}


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        new = rng.choice([b"", rng.randbytes(1), *[rng.choice(SCRAPS).encode()] * 3])
        data[start : start + rng.choice([0, 1, len(new), 8])] = new
    return bytes(data)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    rng, (data, options), refused = random.Random(name), FILES[name], 0
    for _ in range(200):
        (tmp_path / name).write_bytes(damaged(data, rng))
        try:
            corpus = ht.read(tmp_path / name, **options)
        except ht.InputError:
            refused += 1
        else:
            assert all(len(corpus.nodes(n)) == corpus.size(n) for n in range(len(corpus.levels)))
    assert refused


def test_any_table_of_text_survives_a_file(tmp_path):
    rng = random.Random(0)
    for _ in range(100):
        cells = [
            "x" + "".join(rng.choices('ab ,;"\n|é', k=rng.randrange(4))) + "y" for _ in range(12)
        ]
        frame = pd.DataFrame({"who": cells[:6], "item": cells[6:]})
        frame.to_csv(tmp_path / "a.csv", sep=rng.choice(",;\t"), index=False)
        expected = ht.Corpus.from_table(frame, ["who", "item"]).to_nested()
        try:
            assert ht.read(tmp_path / "a.csv", ["who", "item"]).to_nested() == expected
        except ht.InputError as error:
            assert "stray quote" in str(error)


def altered(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.8:
        key = rng.choice([*value] if isinstance(value, dict) else range(len(value)))
        value[key] = altered(value[key], rng)
        return value
    return rng.choice([None, -1, 10**12, "x", [], {}, 0.5])


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_damaged_result_is_opened_or_refused(path, tmp_path):
    rng, refused = random.Random(path.stem), 0
    with zipfile.ZipFile(path) as bundle:
        members = {name: bundle.read(name) for name in bundle.namelist()}
    for trial in range(150):
        changed, name = dict(members), rng.choice([*members, *["header.json"] * 9])
        if name == "header.json":
            changed[name] = json.dumps(altered(json.loads(members[name]), rng))
        else:
            np.save(
                buffer := io.BytesIO(),
                np.full(rng.choice([(), (1,), (7,), (2, 3)]), rng.choice([-5, 0.5, 10**9])),
            )
            changed[name] = rng.choice([buffer.getvalue(), damaged(members[name], rng)])
        with zipfile.ZipFile(copy := tmp_path / str(trial), "w") as bundle:
            for name, data in changed.items():
                bundle.writestr(name, data)
        if trial % 3 == 0:
            copy.write_bytes(damaged(path.read_bytes(), rng))
        try:
            ht.load(copy)
        except ht.InputError:
            refused += 1
    assert refused > 50


def test_a_file_that_unpacks_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(content, "_BLOCK", 1 << 16)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"oil\n" * (1 << 19)))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("sheet", bytes(1 << 21))
    pd.DataFrame({"a": np.zeros(1 << 19)}).to_parquet(tmp_path / "a.parquet")
    for name in ("a.txt.gz", "a.xlsx", "a.parquet"):
        with pytest.raises(ht.InputError, match="the limit"):
            ht.read(tmp_path / name)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"oil\n" * (1 << 15)))
    assert len(ht.read(tmp_path / "a.txt.gz")) == 1 << 15


def test_an_answer_that_cannot_fit_is_refused_with_its_size():
    fit = ht.Model("S-dep", 300).fit(ht.Corpus.from_nested(["a", "b"]), warm_up=0, iterations=1)
    with pytest.raises(ht.InputError, match=r"1,444.8 GB.*nodes="):
        fit.joint_marginals(0, np.zeros(10**6, int))
    with pytest.raises(ht.InputError, match="carries x states"):
        ht.Model("S-dep", 5000).fit(fit.corpus)
