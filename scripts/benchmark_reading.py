"""Reading beside the peers, and the size and time of a report.

    python scripts/benchmark_reading.py DATA [tokenising retail report]

DATA holds reuters/reuters21578.tar.gz and retail/online-retail.csv.gz.
"""

import html
import re
import tarfile
import tempfile
import time
from pathlib import Path

import pandas as pd
from timing import Table, print_tables, seconds, steady

import hiertopics as ht


def reuters_bodies(folder: Path) -> list[str]:
    with tarfile.open(folder / "reuters/reuters21578.tar.gz") as bundle:
        files = [bundle.extractfile(name).read() for name in bundle if name.name.endswith(".sgm")]
    bodies = re.findall(r"<BODY>(.*?)</BODY>", b"".join(files).decode("latin-1"), re.DOTALL)
    return [html.unescape(body) for body in bodies]


def tokenising(folder: Path) -> Table:
    from sklearn.feature_extraction.text import CountVectorizer

    texts = reuters_bodies(folder)
    theirs, _ = steady(lambda: CountVectorizer().fit_transform(texts))
    ours, _ = steady(lambda: ht.Corpus.from_texts(texts))
    yield ["Stories", "CountVectorizer", "hiertopics", "Ratio"]
    yield [f"{len(texts):,}", f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}"]


def retail(folder: Path) -> Table:
    path, levels = folder / "retail/online-retail.csv.gz", ["CustomerID", "InvoiceNo", "StockCode"]
    theirs, _ = steady(lambda: pd.read_csv(path))
    ours, _ = steady(lambda: ht.read(path, levels, labels="Description"))
    yield ["pandas.read_csv", "hiertopics", "Times as long"]
    yield [f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.1f}"]


def report(folder: Path) -> Table:
    corpus = ht.Corpus.from_texts(reuters_bodies(folder) * 6)
    yield ["Words", "Model", "Fit", "Report", "MB"]
    for model in (ht.Model("I-det, P-det, P-dep", 20), ht.Model("I-det, I-det, S-dep", 20)):
        start = time.perf_counter()
        fit = model.fit(corpus)
        fitting = time.perf_counter() - start
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "report.html")
            writing = seconds(lambda: ht.write_report(fit, path))  # noqa: B023
            figures = fitting, writing, path.stat().st_size / 1e6
        yield [f"{corpus.size(2):,}", str(model), *(f"{figure:.1f}" for figure in figures)]


if __name__ == "__main__":
    print_tables(__doc__, [tokenising, retail, report], ["pandas", "scikit-learn"])
