"""The journal: nothing that it confirmed is lost, and answers follow their rows."""

import errno
import json
import os

import numpy as np
import pandas as pd
import pytest
from page_helpers import read, stored, write_table
from PIL import Image

from ital_jax import IRRELEVANT, SKIP
from ital_jax.files import _images
from ital_jax.learner import Audit, Draw, Entry


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_table(tmp_path / "pool.csv", 12)


def test_every_kind_of_answer_comes_back_in_order(pool):
    before, journal = pool.read_bytes(), read(pool)[1]
    entries = [Entry(5, "é\n"), Entry(1, 2.5, "Ann"), Entry(1, frozenset("ab")), Entry(0, IRRELEVANT), Entry(3, SKIP)]
    journal.answer(Entry(3, "taken back"))
    journal.forget(3, None)
    for entry in entries:
        journal.answer(entry)
    assert read(pool)[1].entries == entries and pool.read_bytes() == before


def test_labels_typed_into_the_file_take_the_order_in_which_they_were_asked(pool):
    journal = read(write_table(pool, 12, labelled=4))[1]
    journal.asked([3, 1])
    journal.asked([2, 3])
    assert [entry.row for entry in read(pool)[1].entries] == [0, 3, 1, 2]


def test_answers_follow_a_pool_that_is_sorted_grown_and_saved_anew(pool):
    table, journal = pd.read_csv(pool), read(pool)[1]
    for row in range(4):
        journal.answer(Entry(row, f"mass {table.mass[row]}"))
    journal.begin_audit(Audit(4, 8, tuple(Draw(row, 1, 1, "a", 0.5, 1) for row in (7, 6, 0, 5)), ("a",), ()))
    changed = pd.concat([table[1:], table.assign(mass=table.mass + 100)]).sort_values("length", ignore_index=True)
    changed.assign(colour="red")[["length", "label", "colour", "mass"]].to_csv(
        pool, index=False, sep=";", float_format="%.5f"
    )
    journal = read(pool)[1]
    assert [entry.label for entry in journal.entries] == [f"mass {mass}" for mass in table.mass[1:4]]
    assert all(entry.label == f"mass {changed.mass[entry.row]}" for entry in journal.entries)
    assert [changed.mass[draw.row] for draw in journal.audit.draws] == [table.mass[7], table.mass[6]]
    assert "1 answer is not used" in journal.losses[0] and "The audit ends after 2 rows" in journal.losses[1]


def test_rows_with_equal_features_are_told_apart_by_their_other_cells(pool):
    table = pd.DataFrame({"number": range(1, 41), "colour": ["red", "blue"] * 20, "label": ""})
    table.to_csv(pool, index=False)
    data, journal = read(pool)
    assert [column.name for column in data.schema.used] == ["colour"]
    journal.answer(Entry(2, "third"))
    table[::-1].to_csv(pool, index=False)
    assert stored(pool) == {(37, None): "third"}


def test_an_edited_row_is_found_by_its_id(pool):
    table = pd.read_csv(pool).assign(id=[f"k{7 * row}x" for row in range(12)])
    table.to_csv(pool, index=False)
    read(pool)[1].answer(Entry(2, "a"))
    table.assign(mass=table.mass + 1)[::-1].to_csv(pool, index=False)
    assert stored(pool) == {(9, None): "a"}


def test_arrays_are_followed(pool):
    values, pool = np.random.default_rng(0).normal(size=(6, 3)), pool.with_suffix(".npy")
    np.save(pool, values)
    read(pool)[1].answer(Entry(1, "a"))
    np.save(pool, values[::-1].astype(np.float32))
    assert stored(pool) == {(4, None): "a"}


def test_moved_pictures_and_their_copies_are_followed(pool, monkeypatch):
    monkeypatch.setattr(_images, "picture_features", lambda images, model: images.mean((1, 2)))
    (pool := pool.with_name("pictures")).mkdir()
    for name, red in (("a", 0), ("b", 0), ("c", 200)):
        Image.new("RGB", (8, 8), (red, 0, 0)).save(pool / f"{name}.png")
    journal = read(pool)[1]
    for row, name in enumerate("abc"):
        journal.answer(Entry(row, name))
    (pool / "z").mkdir()
    for old, new in (("a", "z/a"), ("b", "z/b"), ("c", "renamed")):
        (pool / f"{old}.png").rename(pool / f"{new}.png")
    assert stored(pool) == {(0, None): "c", (1, None): "a", (2, None): "b"}


def test_the_later_of_the_file_and_the_journal_counts(pool):
    table = pd.read_csv(write_table(pool, 12, labelled=2))
    journal = read(pool)[1]
    for row in range(3):
        journal.answer(Entry(row, "HUGE"))
    table.loc[1, "label"] = "huge"
    table.loc[2, "label"] = "tiny"
    table.to_csv(pool, index=False)
    assert stored(pool) == {(0, None): "huge", (1, None): "huge", (2, None): "tiny"}


def test_commands_that_hash_other_columns_can_write_in_turn(pool):
    first, second = read(pool)[1], read(pool, kinds={"mass": "unused"})[1]
    for row, journal in enumerate([first, second, first]):
        journal.answer(Entry(row, "a"))
    assert set(stored(pool)) == {(0, None), (1, None), (2, None)}


def test_a_write_that_is_cut_off_anywhere_spoils_nothing_else(pool):
    data, journal = read(pool)
    journal.answer(Entry(0, "a"))
    confirmed = journal.path.stat().st_size
    journal.answer(Entry(1, "b"))
    whole = journal.path.read_bytes()
    for size in (0, 9, whole.index(b"\n"), confirmed - 1, confirmed, confirmed + 20, len(whole) - 1):
        journal.path.write_bytes(whole[:size])
        read(pool)[1].answer(Entry(2, "c"))
        expected = ["a"] * (size >= confirmed - 1) + ["b"] * (size == len(whole) - 1) + ["c"]
        assert list(stored(pool).values()) == expected


def test_a_full_disk_stores_nothing(pool, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    journal = read(pool)[1]
    journal.answer(Entry(0, "a"))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fail)
        journal.answer(Entry(1, "b"))
    journal.answer(Entry(2, "c"))
    assert list(stored(pool).values()) == ["a", "c"]


@pytest.mark.parametrize("line", ["{oops", "3", '{"type": "answer"}', '{"type": "answer", "row": {"hash": "z"}}', "{}"])
def test_damage_is_named(pool, line):
    journal = read(pool)[1]
    journal.answer(Entry(0, "a"))
    journal.path.write_text(f"{journal.path.read_text()}{line}\n")
    with pytest.raises(ValueError, match="line 4 of .* is damaged"):
        read(pool)


def test_a_later_version_is_refused(pool):
    read(pool)[1].path.write_text(json.dumps({"format": "ital answers", "version": 2}) + "\n")
    with pytest.raises(ValueError, match="later version"):
        read(pool)
