"""What each column is taken for, and the numbers that it becomes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ital_jax import Schema, features, tables
from ital_jax.tables import _schema

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.integers(1, 1400, 60)
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(VALUES, "D")


def encoded(cells, **options):
    table = pd.DataFrame({"x": cells})
    return Schema.infer(table, **options).encode(table)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{v} g" if v < 1000 else f"{v / 1000} kg" for v in VALUES],
        [f"${v:,}.00" for v in VALUES],
        [f"{v * 1000:,},5 €".replace(",", " ", f"{v * 1000:,}".count(",")) for v in VALUES],
        [f"{v / 10}%" for v in VALUES],
        [f"<{v}" if v < 300 else f"{v}" for v in VALUES],
        [f"({700 - v})" if v < 700 else f"{v - 700}" for v in VALUES],
        [f"{v / 10}k" if v < 1000 else f"{v / 10_000}M" for v in VALUES],
        [f"{v // 60:02}:{v % 60:02}" for v in VALUES],
        [f"{(v // 60 - 1) % 12 + 1}:{v % 60:02} {'AM' if v < 720 else 'PM'}" for v in VALUES],
        [f"{v // 60}h {v % 60}m" if v >= 60 else f"{v} min" for v in VALUES],
        [f"PT{v // 60}H{v % 60}M" for v in VALUES],
        pd.to_timedelta(VALUES, "h"),
        pd.to_timedelta(VALUES, "h").astype(str),
        DAYS,
        DAYS.date,
        *(DAYS.strftime(form) for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y")),
        *(DAYS.strftime(form) for form in ("%d-%b-%y", "%Y-%m-%dT10:00:00+02:00", "%a, %d %b %Y 10:00:00 GMT")),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_numbers_dates_times_and_durations_however_they_are_written(cells):
    assert_allclose(encoded(cells), encoded(VALUES), atol=1e-4)


@pytest.mark.parametrize("cells", [VALUES.astype(str), DAYS.strftime("%d %b %Y")])
@pytest.mark.parametrize("word", ["unknown", "about 7", "inf"])
def test_words_among_values_are_missing_and_the_model_sees_where(cells, word):
    table = pd.DataFrame({"x": np.where(np.arange(60) % 4 == 1, word, cells)})
    schema = Schema.infer(table)
    assert "15 cells" in schema.notes[0] and repr(word) in schema.notes[0]
    assert ((schema.encode(table)[:, 1] > 0) == (table["x"] == word)).all()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"这家餐厅的面条{a}{b}" for a in "一二三四五六" for b in "甲乙丙丁"], "text"),
        ([f"อาหารร้านนี้อร่อยมาก{'ๆ' * i}" for i in range(9)], "text"),
        ([f"Sleep loss in ward number {i % 8}" for i in range(800)], "text"),
        ([f"{i} High Lane" for i in VALUES], "text"),
        (["married with children", "single no children"] * 30, "category"),
        (["1", "2", "3", "A", "B"] * 12, "category"),
        (["18-25", "26-35", "36-45"] * 20, "category"),
        (["May", "June", "July"] * 20, "category"),
        ([True, False, None] * 20, "category"),
        (["1", "2", "3", "more"] * 15, "number"),
        ([f"P{i}" for i in range(60)], "id"),
        ([str(2**62 + 10 * int(v) + 1) for v in RANDOM.permutation(60)], "id"),
        (range(60), "id"),
        ([None] * 60, "unused"),
        (list(RANDOM.normal(size=(60, 3))), "vector"),
        ([str(row) for row in RANDOM.normal(size=(60, 3)).tolist()], "vector"),
        ([["red", "round"], ["green"], []] * 20, "category"),
    ],
    ids=lambda value: str(value[:1] if isinstance(value, list) else value)[:20],
)
def test_kinds(cells, kind):
    assert Schema.infer(pd.DataFrame({"x": cells, "y": RANDOM.normal(size=len(cells))})).kinds["x"] == kind


def test_any_kind_can_be_overruled():
    pool = pd.DataFrame({"zip": [10, 20, 10, 30], "id": [5, 3, 9, 1], "x": [1, 2, 5, 3]})
    schema = Schema.infer(pool, {"zip": "category", "ID": "number", "x": "unused"})
    assert [tuple(block) for block in schema.blocks] == [("id", "number", 1), ("zip", "category", 3)]


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(features, "choose_text_model", lambda texts: "none")


def test_no_column_outweighs_the_others():
    pool = pd.DataFrame(
        {
            "number": 1e6 * RANDOM.normal(size=600),
            "levels": RANDOM.choice([f"level_{i}" for i in range(50)], 600),
            "vector": list(40 * RANDOM.normal(size=(600, 300))),
            "text": [" ".join(map("".join, RANDOM.choice(list("abcdefghijklm"), (6, 4)))) for _ in range(600)],
        }
    )
    schema = Schema.infer(pool)
    parts = np.split(schema.encode(pool), np.cumsum([block.width for block in schema.blocks])[:-1], axis=1)
    assert_allclose([part.var(0).sum() for part in parts], 1, atol=0.35)


def test_the_pools_conventions_hold_for_other_tables():
    pool = pd.DataFrame({"price": ["1.650", "8.001", "950"], "mass": ["1,7", "2", "3"], "day": ["13/01/2024"] * 3})
    schema, new = Schema.infer(pool), pd.DataFrame({"price": ["8.500"], "mass": ["2"], "day": ["01/02/2024"]})
    typed = pd.DataFrame({"price": [8500], "mass": [2], "day": [pd.Timestamp("2024-02-01")]})
    assert_allclose(schema.encode(new), schema.encode(typed))
    with pytest.raises(ValueError, match="'8.500' is ambiguous"):
        schema.check(pd.concat([new, new.assign(price="8.25")]), "new")
    with pytest.raises(ValueError, match="is no number like those of the pool"):
        schema.check(pool.assign(mass=["low", "high", "mid"]), "new")


def test_a_workbooks_true_numbers_ignore_the_decimal_comma():
    cells = pd.Series([1.234, "1,5", 2], dtype=object)
    assert tables.read_numbers(cells, tables.NumberFormat(",")).tolist() == [1.234, 1.5, 2]


def test_a_column_that_only_labelled_rows_have_is_no_feature():
    pool = pd.DataFrame({"x": VALUES, "notes": ["odd", None, "fine"] + [None] * 57, "gappy": [1, None] * 30})
    schema = Schema.infer(pool)
    assert schema.without_leaks([0, 1]) is schema
    assert schema.without_leaks([0, 1, 2]).kinds == {"x": "number", "notes": "unused", "gappy": "number"}
    assert schema.without_leaks(range(60)) is schema  # With no unlabelled row, nothing shows that it leaks.


def test_many_categories_get_narrower_codes_and_then_a_refusal(monkeypatch):
    pool = pd.DataFrame(RANDOM.choice([f"c{i}" for i in range(64)], (1000, 5)))
    monkeypatch.setattr(_schema, "MOST_VALUES", 100_000)
    codes = Schema.infer(pool).encode(pool)
    assert codes.shape == (1000, 50) and len(np.unique(codes[:, :10], axis=0)) == 64
    monkeypatch.setattr(_schema, "MOST_VALUES", 10_000)
    with pytest.raises(ValueError, match="1,000 rows of 20 features"):
        Schema.infer(pool)
