"""The commands on users' files, called in this process."""

import io
import re
import sys

import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.special import log_softmax

from ital_jax import IRRELEVANT, SKIP, cli, files
from ital_jax.features import _cache
from ital_jax.files import _images

_random = np.random.default_rng(0)
KIND = np.arange(90) % 3
POOL = pd.DataFrame(
    {
        "id": [f"{i:04}" for i in _random.permutation(90)],
        "length": (10 * KIND + _random.normal(size=90) - 5).round(2),
        "mass": (3000 + 900 * (KIND == 1) + 99 * _random.normal(size=90)).round(1),
        "island": np.array(["North", "South", "Île"])[KIND],
        "species": ["NA", "1", "irrelevant", "NA", "1", "skip"] + [""] * 84,
    }
)
POOL.loc[7, "mass"] = np.nan
TARGET = POOL[KIND < 2].tail(30).drop(columns="species")
CLEAN = POOL.to_csv(index=False)


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """The exit status, the table on stdout, and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_cache, "cache_folder", lambda: tmp_path / "cache")
    for name in ("JAX_COMPILATION_CACHE_DIR", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"):
        monkeypatch.setenv(name, "0")  # JAX has read them already; this keeps the command from setting them.
    (tmp_path / "pool.csv").write_text(CLEAN, encoding="utf-8")
    TARGET.to_csv("target.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["ital", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capfd.readouterr()
        return stop.value.code, pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False) if out else None, err

    return run


def read(path, label="species", **dialect):
    data, answers = files.read_pool(path, label, dialect=files.Dialect(**dialect))
    return data.schema.encode(data.points), {row: label for row, label, _ in answers}, data


def test_the_loop(command, tmp_path):
    status, picks, err = command("suggest pool.csv --target target.csv --label species -n 4")
    rows = picks["row"].astype(int)
    assert (status, list(picks)[:4]) == (0, ["row", "line", "score", "id"])
    assert rows.min() > 5 and (KIND[rows] < 2).all()
    assert (picks["line"].astype(int) == rows + 2).all()
    assert picks["id"].tolist() == POOL["id"][rows].tolist()
    assert "4 labelled, 1 irrelevant, 1 skipped" in err and "Classes: NA (2), 1 (2)." in err
    assert "Read as number: length, mass." in err and "Left out, as it is named as an ID: id." in err
    _, found, _ = command("predict pool.csv --target target.csv --label species")
    assert list(found)[:4] == ["row", "prediction", "confidence", "relevant"]
    assert found["prediction"][KIND < 2].tolist() == ["NA", "1"] * 30
    assert found["relevant"].astype(float)[KIND == 2].max() < found["relevant"].astype(float)[KIND < 2].min()
    assert len(command("predict pool.csv --on target.csv --label species")[1]) == 30
    assert (tmp_path / "pool.csv").read_text(encoding="utf-8") == CLEAN


SAVED = {
    "semicolons and decimal commas": POOL.to_csv(index=False, sep=";", decimal=","),
    "tabs": POOL.to_csv(index=False, sep="\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n", 3),
    "title": '"Birds,\nspring",,,,\n\n' + CLEAN,
    "spaces and case": CLEAN.replace("species", " Species ")
    .replace("irrelevant", " IRRELEVANT")
    .replace("North", "north ", 5)
    .replace(",NA\n", ", NA \n"),
    "labels 1 and 1.0": CLEAN.replace(",1\n", ",1.0\n", 1),
    "grouped thousands": re.sub(r",(\d)(\d{3}\.\d),", r',"\1,\2",', CLEAN),
    "missing as NA": POOL.to_csv(index=False, na_rep="NA"),
    "an index column": POOL.to_csv(),
    "columns in another order": POOL.iloc[:, ::-1].to_csv(index=False),
    "totals and a note": CLEAN + "Total,1,2,,\nSource: our survey\n",
    "units in the cells": POOL.assign(length=POOL["length"].astype(str) + " mm").to_csv(index=False),
    "decomposed accents": CLEAN.replace("Î", "I\u0302", 4),
    "a row of units": CLEAN.replace("\n", "\n,mm,g,,\n", 1),
    "a line for Excel": "sep=;\n" + POOL.to_csv(index=False, sep=";"),
    "a comment": CLEAN.replace("\n", "\n# checked twice\n", 3),
    "a full stop and wide digits": CLEAN.replace("North", "North.", 1).replace(".5,", ".５,"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a repeated header": CLEAN + CLEAN.splitlines()[0],
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(text, tmp_path):
    (tmp_path / "clean.csv").write_bytes(CLEAN.encode())
    (tmp_path / "saved.csv").write_bytes(text.encode())
    features, answers, data = read(tmp_path / "saved.csv")
    assert_allclose(features, read(tmp_path / "clean.csv")[0], atol=1e-4)
    assert features.shape == (90, 6)
    assert answers == dict(enumerate(["NA", "1", IRRELEVANT, "NA", "1", SKIP]))
    assert data.cells["id"].tolist() == POOL["id"].tolist()


def test_lines_are_a_spreadsheets_and_those_left_out_are_named(tmp_path):
    (tmp_path / "pool.csv").write_text('"A\ntitle"\n\nx,y,label\n1,2,"a\nb"\n\n3,5,\n4,1,\nTotal,8,\n\n')
    data = read(tmp_path / "pool.csv", "label")[2]
    assert data.cells.index.tolist() == [4, 6, 7]
    assert "lines 1 to 2 (above the header); line 5 (blank); line 8 (totals or remarks)" in data.notes[0]


def test_workbooks_and_parquet(command, tmp_path):
    POOL.to_excel("pool.xlsx", index=False, startrow=2, startcol=1)
    POOL.to_parquet("pool.parquet")
    expected = read(tmp_path / "pool.csv")
    for name, first_line in (("pool.xlsx", 4), ("pool.parquet", 2)):
        features, answers, data = read(tmp_path / name)
        assert_allclose(features, expected[0], atol=1e-4)
        assert (answers, data.cells.index[0]) == (expected[1], first_line)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,species\nПривет мир как дела,а\n".encode("cp1251"), "", "--encoding"),
        (CLEAN.encode("cp1252"), "--encoding utf-8", "is not utf-8 text"),
        (CLEAN, "--label specie", "has no column 'specie'; its columns are id, length"),
        (CLEAN.replace("North", '"North', 1), "", "a quote opens on line 2"),
        (CLEAN.replace("South", '"South', 1).replace(",skip", '",skip'), "", "a quote on line 3 joins 5 lines"),
        (CLEAN, "--kind mass=weight", "unknown kind of column 'weight'"),
        (CLEAN, "--kind island=number", "'island' of bad.csv holds no number"),
        (CLEAN, "--ignore colour", "has no column 'colour'"),
        ('x,species\n"1,234",a\n"2,345",b\n', "", "--decimal"),
        ("x,day,species\n1,01/02/2024,a\n5,03/04/2024,b\n", "", "the day or the month"),
        (CLEAN + "1,2,3,4,5,6\n", "", "line 92 has more cells"),
        (CLEAN.replace("mass", "Length"), "", "two columns named"),
        (CLEAN.replace("mass", "weight"), "--target target.csv", "target.csv lacks these columns of the pool: weight"),
        ("", "", "empty"),
        (CLEAN.splitlines()[0], "", "no rows"),
        (CLEAN, "--out bad.csv", "never written to"),
        (CLEAN, "--label length", "--regression"),
        (CLEAN, "--label island --regression", "is not a number"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_input_gets_one_line(command, tmp_path, content, options, message):
    content = content if isinstance(content, bytes) else content.encode()
    (tmp_path / "bad.csv").write_bytes(content)
    status, table, err = command(f"suggest bad.csv --label species {options}")
    assert (status, table, len(err.splitlines())) == (2, None, 1)
    assert message in err
    assert (tmp_path / "bad.csv").read_bytes() == content


def test_regression(command):
    table = POOL[["length"]].assign(other=_random.normal(size=90), y=(2 * POOL["length"] + 1).where(POOL.index < 9))
    table.to_csv("numbers.csv", index=False, sep=";", decimal=",")
    assert command("suggest numbers.csv --label y --regression -n 3")[1]["row"].astype(int).min() >= 9
    found = command("predict numbers.csv --label y --regression")[1][["low", "prediction", "high"]].astype(float)
    truth = 2 * POOL["length"] + 1
    assert abs(found["prediction"] - truth).mean() < 0.05 * truth.std()
    assert (found["low"] < found["prediction"]).all() and (found["prediction"] < found["high"]).all()


def test_the_finished_sheet_keeps_given_labels_and_flags_strange_rows(command):
    _, sheet, err = command("predict pool.csv --label species --full")
    assert list(sheet)[:6] == [*POOL, "source"] and sheet["id"].tolist() == POOL["id"].tolist()
    assert sheet["source"].tolist() == ["given"] * 5 + ["predicted"] * 85
    assert sheet["species"][:5].tolist() == POOL["species"][:5].tolist() and "An estimate needs at least 10" in err
    TARGET.assign(length=TARGET["length"] + 100 * (np.arange(30) < 3)).to_csv("new.csv", index=False)
    flags = command("predict pool.csv --label species --on new.csv")[1]["unfamiliar"] == "yes"
    assert flags[:3].all() and flags[3:].mean() < 0.4


def test_an_audit_survives_between_runs_and_a_sort(command):
    table = POOL.assign(species=np.where(POOL.index < 12, np.array(list("abc"))[KIND], ""))
    table.to_csv("pool.csv", index=False)
    drawn = command("suggest pool.csv --label species --audit -n 20")[1]
    table.loc[drawn["row"].astype(int)[:15], "species"] = np.array(list("abc"))[KIND[drawn["row"].astype(int)[:15]]]
    table.sort_values("length").to_csv("pool.csv", index=False)
    _, rest, err = command("suggest pool.csv --label species --audit -n 5")
    assert rest["id"].tolist() == drawn["id"][15:].tolist()
    assert "as it was at 12 labels, on 15 drawn rows" in err and "(90% interval)" in err


def test_relevant_or_not_is_a_search_unasked(command):
    POOL.assign(species=["relevant", "irrelevant", "irrelevant"] * 2 + [""] * 84).to_csv("pool.csv", index=False)
    _, picks, err = command("suggest pool.csv --label species -n 8")
    assert (KIND[picks["row"].astype(int)] == 0).all() and "Found 2 of 'relevant' in 6 answers" in err
    assert (KIND[command("predict pool.csv --label species")[1]["row"].astype(int)[:30]] == 0).all()


def test_sets_in_cells(command):
    POOL.assign(species=["a;b", "B ; c", "none"] * 4 + [""] * 78).to_csv("pool.csv", index=False)
    assert "give --multilabel" in command("suggest pool.csv --label species")[2]
    found = command("predict pool.csv --label species --multilabel")[1]["prediction"]
    assert (found == ["a;b", "b;c", "none"] * 30).mean() > 0.95


def test_people_may_disagree_in_a_file_of_labels(command, tmp_path):
    np.save("pool.npy", np.eye(5)[KIND] + 0.05 * _random.normal(size=(90, 5)))
    (tmp_path / "labels.csv").write_text("row,label,annotator\n0,a,one\n0,a,two\n1,b,one\n1,a,two\n1,b,three\n")
    _, table, err = command("suggest pool.npy --labels labels.csv --review")
    assert table[["row", "given", "instead"]].values.tolist() == [["1", "b", "a"]]
    assert "2 rows have several answers, and 50% of their pairs agree" in err


def test_embeddings(command, tmp_path):
    np.savez("pool.npz", x=np.eye(5)[KIND] + 0.05 * _random.normal(size=(90, 5)), other=KIND)
    np.save("objects.npy", np.array([{}]))
    (tmp_path / "labels.csv").write_text("row,label\n1,b\n0,a\n2,c\n5,\n")
    assert command("predict pool.npz --key x --labels labels.csv")[1]["prediction"].tolist() == list("abc") * 30
    assert "--key" in command("suggest pool.npz")[2]
    assert "never loaded" in command("suggest objects.npy")[2]
    (tmp_path / "labels.csv").write_text("row,label\n90,b\n")
    assert (
        "line 2 of labels.csv: the pool has no row '90'" in command("suggest pool.npz --key x --labels labels.csv")[2]
    )


def test_pictures(command, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(_images, "picture_features", lambda images, size: calls.append(size) or images.mean((1, 2)))
    (tmp_path / "pictures").mkdir()
    for i in range(20):
        Image.new("RGB", (30, 20), (200 * (i % 2), 2 * i, 0)).save(f"pictures/{i:02}.png")
    (tmp_path / "pictures" / "._00.png").write_text("not a picture")
    (tmp_path / "labels.csv").write_text("File,label\n00.png,dark\n01.png,red\n")
    assert command("suggest pictures --labels labels.csv -n 6 --contact-sheet picks.png")[1]["file"].min() > "01.png"
    assert Image.open("picks.png").height > 300
    assert command("predict pictures --labels labels.csv")[1]["prediction"].tolist() == ["dark", "red"] * 10
    assert len(calls) == 20


def test_folders_are_labels_when_asked(command, tmp_path, monkeypatch):
    monkeypatch.setattr(_images, "picture_features", lambda images, size: images.mean((1, 2)))
    for i, folder in enumerate(["dark", "red", "unlabelled", "unlabelled"]):
        (tmp_path / "pictures" / folder).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (30, 20), (200 * (i % 2), 2 * i, 0)).save(f"pictures/{folder}/{i}.png")
    _, picks, err = command("suggest pictures --contact-sheet picks.png")
    assert len(picks) == 4 and "If the folders dark, red are classes, give --folder-labels" in err
    assert command("predict pictures --folder-labels")[1]["prediction"].tolist() == ["dark", "red"] * 2


def test_score_takes_the_stated_layout_and_values(command):
    weights = _random.normal(size=(30, 4, 3))
    pool, target = (_random.normal(size=(count, 4)) @ weights for count in (50, 20))
    for name, logits in (("pool", pool), ("target", target)):
        np.save(name, logits.swapaxes(0, 1))
    line = "score pool.npy --target target.npy --axes points,samples,classes --values"
    expected = oracles.epig(log_softmax(pool, -1), log_softmax(target, -1))
    _, table, err = command(f"{line} logits")
    assert_allclose(table["score"].astype(float), expected, rtol=1e-3)
    assert err == ""
    assert command(f"{line} logits -n 3")[1]["row"].astype(int)[0] == expected.argmax()
    assert command(f"{line} log-probs")[0] == command("score pool.npy --values logits")[0] == 2
    np.save("target", _random.permuted(target, axis=0).swapaxes(0, 1))
    assert "do not look like the same models" in command(f"{line} logits")[2]


def test_score_converts_one_sigmoid_output(command):
    positive = _random.random((8, 5))
    np.save("pool", positive)
    table = command("score pool.npy --axes samples,points --values probs --criterion bald")[1]
    assert_allclose(
        table["score"].astype(float), oracles.bald(np.log(np.stack([1 - positive, positive], -1))), atol=1e-5
    )
