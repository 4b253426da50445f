"""The labelling page's session, its server and its command, without a browser."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import pytest
from page_helpers import Centroids, open_worker, served, stored, write_table
from PIL import Image

from ital_jax import IRRELEVANT, SKIP, files, page
from ital_jax.files import _images
from ital_jax.page import _leases


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_table(tmp_path / "pool.csv", labelled=12)


def truth(row):
    return {"label": "large" if row % 2 else "small"}


def test_rows_come_before_the_model_and_guesses_after_it(pool):
    worker = open_worker(pool)
    example = worker.session.next("tab")["example"]
    assert example["row"] >= 12 and example["guess"] is None
    assert [field["name"] for field in example["fields"]] == ["mass", "length"]
    worker.step()
    state = worker.session.state("tab", row=example["row"])
    assert state["guess"]["label"] == truth(example["row"]) and state["problem"] == ""
    assert state["classes"] == [["small", 6], ["large", 6]] and state["curve"][0][0] == 12
    assert len(stored(pool)) == 12


def test_typed_labels_are_read_as_cells_are(pool):
    session = open_worker(pool).session
    for row, typed in enumerate([" LARGE ", "Irrelevant", "skip", "new  one", "New One"], 20):
        session.answer("tab", row, {"label": typed})
    assert list(stored(pool).values())[12:] == ["large", IRRELEVANT, SKIP, "new one", "new one"]
    for bad in ({"label": ""}, {"label": ["a"]}, {"label": "x" * 201}, {"label": {}}, {"answer": "no"}, {}, 3):
        with pytest.raises(ValueError):
            session.answer("tab", 30, bad)
    assert len(stored(pool)) == 17


def test_numbers_and_sets(tmp_path):
    session = open_worker(pool := write_table(tmp_path / "numbers.csv"), task="regression").session
    assert [session.answer("tab", row, {"label": t})["saved"] for row, t in enumerate(["1,5", "-2e3", 0])] == [
        {"label": value} for value in (1.5, -2000, 0)
    ]
    for typed in ("1,234", "nan", "inf", "many"):
        with pytest.raises(ValueError):
            session.answer("tab", 9, {"label": typed})
    assert list(stored(pool).values()) == [1.5, -2000, 0]
    session = open_worker(pool := write_table(tmp_path / "sets.csv"), task="multilabel").session
    for row, typed in enumerate([["a", "b"], ["B"], []]):
        session.answer("tab", row, {"label": typed})
    with pytest.raises(ValueError, match="cannot hold ;"):
        session.answer("tab", 9, {"label": ["a;b"]})
    assert list(stored(pool).values()) == [{"a", "b"}, {"b"}, set()]


def test_a_repeated_request_stores_once_and_a_stale_one_stores_nothing(pool):
    session = open_worker(pool).session
    first = session.answer("one", 20, {"label": "a"})
    content = session.journal.path.read_bytes()
    assert session.answer("one", 20, {"label": "a"})["example"] == first["example"]
    with pytest.raises(page.Conflict, match="set to “a”"):
        session.answer("two", 20, {"label": "b"})
    with pytest.raises(ValueError, match="Only Ann"):
        session.answer("two", 20, {"label": "b"}, who="Bob", owner="Ann")
    assert session.journal.path.read_bytes() == content
    session.answer("two", 20, {"label": "b"}, was={"label": "a"})
    assert stored(pool)[20, None] == "b"


def test_tabs_at_once_share_out_every_row(pool):
    worker = open_worker(pool)
    worker.step()

    def label(tab):
        rows, example = [], worker.session.next(tab, tab)["example"]
        while example:
            rows.append(row := example["row"])
            example = worker.session.answer(tab, row, truth(row), who=tab, owner=tab)["example"]
        return rows

    with ThreadPoolExecutor(4) as threads:
        assert sorted(sum(threads.map(label, "abcd"), [])) == list(range(12, 60))
    worker.step()
    assert len(stored(pool)) == 60 and worker.session.state("a")["problem"] == ""


def test_a_silent_tab_loses_its_row(pool, monkeypatch):
    session = open_worker(pool).session
    with monkeypatch.context() as patch:
        patch.setattr(_leases, "SECONDS", -1)
        row = session.next("silent")["example"]["row"]
    assert session.next("other")["example"]["row"] == row
    assert session.state("silent", row=row)["taken"] and not session.state("other", row=row)["taken"]


def test_a_second_opinion_is_blind_and_a_dispute_comes_up(pool):
    worker = open_worker(pool)
    session = worker.session
    worker.step()
    assert session.next("tab", mode="second")["example"] is None
    assert not session.wanted.is_set()  # A tab with nothing to show does not keep the model busy.
    example = session.next("tab", "Ann", "second")["example"]
    assert (example["given"], example["guess"], example["owner"]) == ([], None, "Ann")
    session.answer("tab", row := example["row"], truth(row + 1), who="Ann", owner="Ann", mode="second")
    worker.step()
    reply = session.next("tab", "ann", "review")
    assert reply["example"]["row"] == row and len(reply["example"]["given"]) == 2
    assert reply["state"]["agreement"] == {"rows": 1, "share": 0, "disputed": 1}
    session.answer("tab", row, None, was=truth(row))  # Taking back the answer with no name leaves Ann's.
    worker.step()
    sheet = worker.sheet()
    worker.step()
    assert pd.read_csv(io.BytesIO(sheet.result()[1])).loc[row, ["label", "source"]].tolist() == [
        truth(row + 1)["label"],
        "given",
    ]


def test_a_wrong_label_in_the_file_is_mended_and_not_outvoted(pool):
    table = pd.read_csv(pool)
    table.loc[4, "label"] = "large"
    table.to_csv(pool, index=False)
    (worker := open_worker(pool)).step()
    example = worker.session.next("tab", "Ann", "review")["example"]
    assert (example["row"], example["owner"], example["guess"]["label"]) == (4, None, truth(4))
    assert worker.session.answer("tab", 4, truth(4), example["was"], "Ann", mode="review")["example"] is None
    assert stored(pool)[4, None] == "small"


def test_an_audit_is_blind_in_order_and_survives_a_restart(pool):
    worker = open_worker(pool)
    begun = worker.begin_audit()
    worker.step()
    begun.result()
    draws = [draw.row for draw in worker.session.journal.audit.draws]
    for row in draws[:5]:
        example = worker.session.next("tab", mode="audit")["example"]
        worker.step()
        assert example["row"] == row and example["guess"] is worker.session.state("tab", row=row)["guess"] is None
        worker.session.answer("tab", row, truth(row), mode="audit")
    (worker := open_worker(pool)).step()
    reply = worker.session.next("tab", mode="audit")
    assert reply["example"]["row"] == draws[5]
    assert (reply["state"]["audit"]["audited"], reply["state"]["audit"]["labels"]) == (5, 12)


def test_a_search_waits_for_its_picks(pool):
    worker = open_worker(pool, find="large")
    assert worker.session.next("tab")["waiting"]
    worker.step()
    reply = worker.session.next("tab")
    assert reply["example"]["row"] % 2 == 1 and reply["state"]["search"]["found"] == 6


def test_labelling_goes_on_when_the_model_fails(pool):
    class Broken(Centroids):
        def fit(self, key, answers):
            raise RuntimeError("out of memory")

    (worker := open_worker(pool, model=Broken(), find="large")).step()
    reply = worker.session.answer("tab", 20, truth(20))
    assert "out of memory" in reply["state"]["problem"] and reply["example"] and len(stored(pool)) == 13


def test_the_server_refuses_what_is_not_from_its_page(pool):
    with served(pool) as address, httpx.Client(base_url=address, trust_env=False) as client:
        root, answer = address.rsplit("/", 2)[0], {"tab": "a", "row": 20, "label": truth(20)}
        assert root.startswith("http://127.0.0.1:")
        assert "default-src 'none'" in client.get("").headers["content-security-policy"]
        assert [client.get(f"{root}{path}").status_code for path in ("/", "/page.js", "/wrong/", "/é/")] == [403] * 4
        for headers in ({"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}):
            assert client.post("api/answer", json=answer, headers=headers).status_code == 403
        assert client.post("api/answer", content=iter([b" " * 40_000] * 2)).status_code == 413
        for bad in ({"row": 60}, {"row": -1}, {"row": True}, {"mode": []}, {"tab": 1}, {"who": 3}, {"more": 1}):
            assert client.post("api/answer", json=answer | bad).status_code == 400
        assert client.post("api/answer", content="{").status_code == 400
        assert client.post("api/snapshot", json={"tab": "a"}).status_code == 404
        assert [client.get(path).status_code for path in ("picture/0", "..%2F_app.py", "pool.csv")] == [404] * 3
        assert len(stored(pool)) == 12
        assert client.post("api/answer", json=answer, headers={"Origin": root}).json()["saved"] == truth(20)


def test_pictures_are_shown_upright_in_proportion_and_on_the_pools_scale(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(_images, "picture_features", lambda images, model: images.mean((1, 2)))
    (pool := tmp_path / "pictures").mkdir()
    for name, value in (("0.tif", 1000), ("1.tif", 2000), ("2.tif", 3000)):
        Image.fromarray(np.full((20, 30), value, np.uint16)).save(pool / name)
    (exif := Image.Exif())[274] = 6
    Image.new("RGB", (4000, 2000), "black").save(pool / "3.jpg", exif=exif)
    Image.new("RGBA", (30, 20)).save(pool / "4.png")
    _images.suffixes()
    Image.new("RGB", (64, 32), "black").save(pool / "5.heic")
    session = open_worker(pool).session
    shown = [Image.open(io.BytesIO(session.examples.picture(row))) for row in range(6)]
    assert [image.size for image in shown] == [(30, 20)] * 3 + [(800, 1600), (30, 20), (64, 32)]
    np.testing.assert_allclose([np.mean(image) for image in shown], [0, 128, 255, 0, 255, 0], atol=2)
    for name in ("0.tif", "1.tif", "2.tif", "3.jpg", "4.png"):
        (pool / name).unlink()
    assert session.next("tab")["example"]["row"] == 5
    for row in (0, 6, -1):
        with pytest.raises(LookupError):
            session.examples.picture(row)


def test_the_command_keeps_answers_through_a_kill_and_runs_only_once(pool, ital, command_environment):
    command = [sys.executable, "-m", "ital_jax", "label", pool, "--no-browser"]
    with subprocess.Popen(command, env=command_environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().strip(), trust_env=False, timeout=60) as client:
                while "starting" in client.post("api/state", json={"tab": "a"}).json():
                    pass
                row = client.post("api/next", json={"tab": "a"}).json()["example"]["row"]
                second = ital("label", pool, "--no-browser")
                client.post("api/answer", json={"tab": "a", "row": row, "label": {"label": "odd"}}).raise_for_status()
        finally:
            process.kill()
    assert second.returncode == 2 and "another `ital label` is serving" in second.stderr
    assert stored(pool)[row, None] == "odd" and files.journal_path(pool, "label").name == "pool.csv.label.ital.jsonl"
