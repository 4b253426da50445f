"""The README and the manual: their code runs, and what they point to exists."""

import json
import re
import shlex
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from sklearn.datasets import load_wine
from typer.testing import CliRunner

import ital_jax
from ital_jax import cli

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text(encoding="utf-8") for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]}
TUTORIAL = PAGES[ROOT / "docs" / "tutorial-sheet.md"]
OTHERS = {page: text for page, text in PAGES.items() if text != TUTORIAL}
EXAMPLES = {
    page.name: re.findall(r"```python\n(.*?)```", text, re.S) for page, text in OTHERS.items() if "```python" in text
}
COMMANDS = sorted({line.split("#")[0].strip() for line in re.findall(r"^ital (.*)", "\n".join(OTHERS.values()), re.M)})


@pytest.mark.parametrize("page", sorted(EXAMPLES))
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(EXAMPLES[page]).replace("calls=20, seeds=32", "calls=5, seeds=2")  # The same lines, sooner.
    if "import torch" in code:
        pytest.importorskip("torch")
    exec(code, {})


@pytest.mark.parametrize("command", COMMANDS)
def test_the_commands_run(command, tmp_path, monkeypatch):
    name, *arguments = shlex.split(command)
    # These are slow or need a download, and have their own tests.
    if name in ("run", "report", "label", "sample") or arguments[0].startswith(("photos", "tickets")):
        typer.main.get_command(cli.app).commands[name].make_context(name, arguments)
        return
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {"XDG_CACHE_HOME": str(tmp_path)})
    x, y = load_wine(return_X_y=True, as_frame=True)
    for file in ("pool.csv", "penguins.csv"):
        x.assign(**{"price" if "price" in arguments else "species": y[::20]}).to_csv(file, index=False)
    pd.DataFrame({"label": y[::20]}).to_csv("labels.csv", index_label="row")
    for file in ("target.csv", "new.csv"):
        x[1::5].to_csv(file, index=False)
    values = np.random.default_rng(0).normal(size=(8, 178, 3)) if name == "score" else x.to_numpy()
    np.save("pool.npy", values)
    np.save("target.npy", values[..., 1::5, :])
    result = CliRunner().invoke(cli.app, [name, *arguments], catch_exceptions=False)
    first_column = "alcohol," if "--full" in arguments else "row,"
    assert (result.stdout or Path(arguments[-1]).read_text()).startswith(first_column)


def test_the_tutorial_ends_with_a_finished_sheet_and_a_true_audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {"XDG_CACHE_HOME": str(tmp_path)})
    (script,) = re.findall(r"```python\n(.*?)```", TUTORIAL, re.S)
    for line in "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).splitlines():
        if line == "python fill.py":
            exec(script, {})
        else:
            result = CliRunner().invoke(cli.app, shlex.split(line)[1:], catch_exceptions=False)
    sheet = pd.read_csv("finished.csv")
    assert sheet["source"].value_counts().to_dict() == {"predicted": 252, "given": 92}
    low = float(re.search(r"accuracy .*? \((.*?)% to", result.stderr)[1])
    assert 85 < low < 100 * (sheet["species"] == ital_jax.datasets.penguins()["species"]).mean()
    with pytest.raises(ValueError, match="penguins.csv exists already"):
        CliRunner().invoke(cli.app, ["sample"], catch_exceptions=False)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere_and_tables_are_filled(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page])
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert re.findall(r"<!-- (\w+) -->\s*<!-- end -->", PAGES[page]) == []


def test_each_equation_names_a_function_whose_docstring_gives_its_number():
    rows = re.findall(r"^\| ([^|]+) \| `([\w.]+)` \|", PAGES[ROOT / "docs" / "maths.md"], re.M)
    assert len(rows) > 20
    for place, name in rows:
        function = reduce(getattr, name.split("."), ital_jax)
        assert any(part.lower() in function.__doc__.lower() for part in place.split(", ")), name


def test_notebooks_keep_their_pictures_and_show_no_warnings():
    notebooks = sorted(ROOT.glob("notebooks/*.ipynb"))
    assert notebooks
    for notebook in notebooks:
        outputs = [out for cell in json.loads(notebook.read_bytes())["cells"] for out in cell.get("outputs", [])]
        assert any("image/png" in out.get("data", {}) for out in outputs), notebook.name
        assert not any(out["output_type"] == "error" or out.get("name") == "stderr" for out in outputs), notebook.name


def test_experiments_and_notebooks_use_public_names():
    sources = [*ROOT.glob("experiments/**/*.py"), *ROOT.glob("notebooks/*.ipynb")]
    assert [
        path.name for path in sources if re.search(r"ital_jax[\w.]*\._[a-z]", path.read_text(encoding="utf-8"))
    ] == []
