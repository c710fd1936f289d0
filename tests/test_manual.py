"""The notebooks, the manual's examples and the demo."""

import ast
import json
import re
from pathlib import Path

import pytest

from hiertopics.cli.main import main

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if EXAMPLE.search(page.read_text())
]
#: What each notebook says that it finds.
CLAIMS = {
    "first_search": "result.best.model.assumptions == planted.assumptions",
    "structure_paper": "(table['planted'] == table['found']).all()",
    "phrase_topics": "'social security' in set(fit.phrases.table['phrase'])",
    "writing_a_block": "result.best.model.blocks == planted.blocks",
    "numpyro": "np.allclose(means, [0, 3], atol=0.3) and 2.5 < abs(slope) < 4",
    "baskets": "result.best.model.assumptions[-1] == 'P-det' and len(shares) == 300",
}


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb")))
def test_a_notebook_runs_and_displays(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "notebook"}
    for cell in json.loads((ROOT / f"notebooks/{name}.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            *body, last = ast.parse("".join(cell["source"])).body
            is_shown = isinstance(last, ast.Expr)
            exec(ast.unparse(ast.Module(body if is_shown else [*body, last], [])), names)
            shown = eval(ast.unparse(last), names) if is_shown else None
            for method in ("_repr_html_", "_repr_svg_"):
                getattr(shown, method, str)()
    assert eval(CLAIMS[name], names)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for example in EXAMPLE.findall(page.read_text()):
        exec(example, names)
    assert "ht" in names


def test_the_demo_ends_with_a_report_on_real_text(tmp_path, capsys):
    assert main(["demo", "--since=2024", "--quiet", f"--out={tmp_path}"]) == 0
    assert capsys.readouterr().out.endswith(f"Report: {tmp_path}/report.html\n")
    assert "america" in (tmp_path / "report.html").read_text()
