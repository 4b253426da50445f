"""The labelling page in a real Chromium."""

import errno
import os
import shutil

import pandas as pd
import pytest
from page_helpers import served, stored, write_table
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from ital_jax import IRRELEVANT, SKIP, page
from ital_jax.files import _images

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("ITAL_NEEDS_BROWSER"), reason="no chromium on PATH (apt install chromium)"
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path, monkeypatch):
    """Open a tab, and wait for its example. A script's error or a breach of the page's policy fails the test."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    context, faults = browser.new_context(), []

    def open_tab(address, wait=True):
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        tab.goto(address)
        if wait:
            shown(tab)
        return tab

    yield open_tab
    context.close()
    assert faults == []


def shown(tab):
    """The row on show, once the page is at rest."""
    return int(tab.locator("#card[data-row]:not([data-row='']):not([aria-busy=true])").get_attribute("data-row"))


def press(tab, key, typed=""):
    """Answer by keyboard, and return the row that was on show."""
    row = shown(tab)
    tab.keyboard.type(typed)
    tab.keyboard.press(key)
    expect(tab.locator("#card")).not_to_have_attribute("data-row", str(row))
    return row


def test_a_table_by_keyboard_with_undo_history_download_and_a_restart(visit, tmp_path):
    pool = write_table(tmp_path / "pool.csv")
    before = pool.read_bytes()
    with served(pool) as address:
        tab = visit(address)
        expect(tab.locator("dd").first).to_have_text(str(pd.read_csv(pool).mass[shown(tab)]))
        rows = [press(tab, "Enter", "small")]
        tab.keyboard.press("n")
        rows += [press(tab, "Enter", "=large"), press(tab, "1"), press(tab, "i"), press(tab, "s")]
        expect(tab.locator("#guess")).to_be_visible()
        tab.keyboard.press("Enter")  # It does not take the guess.
        undone = press(tab, "2")
        tab.reload()
        press(tab, "u")
        assert shown(tab) == undone
        assert stored(pool) == {
            (row, None): label for row, label in zip(rows, ["small", "=large", "small", IRRELEVANT, SKIP], strict=True)
        }
    tab.keyboard.press("1")
    expect(tab.locator("#error")).to_contain_text("Not saved")
    pd.read_csv(pool).drop(rows[0]).to_csv(moved := tmp_path / "next.csv", index=False)
    assert pool.read_bytes() == before
    moved.replace(pool)
    with served(pool) as address:
        tab = visit(address)
        expect(tab.locator("#notice")).to_contain_text("1 answer is not used")
        tab.keyboard.press("h")
        expect(tab.locator("#answers strong")).to_have_text(["skip", "irrelevant", "small", "=large"])
        tab.keyboard.press("Enter")
        expect(tab.locator("#given")).to_have_text("Answered: skip")
        changed = press(tab, "1")
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download").click()
        sheet = pd.read_csv(download.value.path())
    assert download.value.suggested_filename == "pool-labelled.csv" and len(sheet) == 59
    assert sheet.loc[changed, ["label", "source"]].tolist() == ["'=large", "given"] and sheet.label.notna().all()


def test_a_full_disk_is_said_and_the_page_stays(visit, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with served(pool := write_table(tmp_path / "pool.csv", labelled=2)) as address:
        row = shown(tab := visit(address))
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fail)
            tab.keyboard.press("1")
            expect(tab.locator("#error")).to_contain_text("Not saved. No space left on device")
        assert shown(tab) == row and len(stored(pool)) == 2
        press(tab, "1")
        expect(tab.locator("#error")).to_be_hidden()
        assert stored(pool)[row, None] == "small"


def test_texts_with_many_classes_in_two_tabs(visit, tmp_path):
    texts = [f"Message {row} is about the subject of topic{row % 12} and says {MARKUP}" for row in range(40)]
    labels = pd.Series([*(f"topic_{name}" for name in "abcdefghijk"), MARKUP])
    pd.DataFrame({"text": texts}).assign(label=labels).to_csv(pool := tmp_path / "pool.csv", index=False)
    with served(pool) as address:
        one, two = visit(address), visit(address)
        assert shown(one) != shown(two)
        expect(one.locator(".text p")).to_have_text(texts[shown(one)])
        expect(one.locator("#guess")).to_be_visible()
        expect(one.locator("#choices .name").first).to_have_text(one.locator("#guess strong").inner_text())
        assert one.locator("main img, main b, aside img, aside b").count() == 0
        row = press(one, "Enter", "opic k")
        assert shown(one) != shown(two) and stored(pool)[row, None] == "topic_k"

        two.keyboard.press("Alt+h")
        two.locator("#answers button").first.click()
        expect(two.locator("#given")).to_have_text("Answered: topic_k")
        press(two, "Enter", "topic_a")
        one.keyboard.press("Alt+u")
        expect(one.locator("#error")).to_contain_text("in another tab")
        assert stored(pool)[row, None] == "topic_a"

        two.get_by_placeholder("Your name").fill("Ann")
        two.get_by_role("button", name="Second opinion").click()
        expect(two.locator("#purpose")).to_contain_text("Someone else")
        row = press(two, "Enter", "something else")
        expect(two.locator("#panels")).to_contain_text("Disputed: 1")
        assert stored(pool)[row, "Ann"] == "something else" and (row, None) in stored(pool)


def test_pictures_with_sets(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(_images, "picture_features", lambda images, model: images.mean((1, 2)))
    (pool := tmp_path / "pictures").mkdir()
    for row in range(8):
        Image.new("RGB", (30 + row, 20), (30 * row, 0, 0)).save(pool / f"{row}.tif")
    with served(pool, task="multilabel") as address:
        tab = visit(address)
        expect(tab.locator(".picture img")).to_have_js_property("naturalWidth", 30 + shown(tab))
        for name in ("red", "dark"):
            tab.keyboard.type(f"{name}\n")
        rows = [press(tab, "Enter"), press(tab, "Enter", "2"), press(tab, "0")]
    assert [stored(pool)[row, None] for row in rows] == [{"red", "dark"}, {"red"}, set()]


def test_numbers_and_an_audit(visit, tmp_path):
    with served(pool := write_table(tmp_path / "pool.csv"), task="regression") as address:
        tab = visit(address)
        tab.keyboard.type("1,234\n")
        expect(tab.locator("#error")).to_contain_text("can be read in two ways")
        tab.locator("#box").fill("")
        rows = [press(tab, "Enter", "2.5"), press(tab, "Enter", "-4"), press(tab, "s")]
        tab.get_by_role("button", name="Audit").click()
        tab.get_by_role("button", name="Begin an audit").click()
        expect(tab.locator("#no-guess")).to_contain_text("hidden in an audit")
        rows += [press(tab, "Enter", "1"), press(tab, "Enter", "3")]
        expect(tab.locator("#panels")).to_contain_text("Drawn rows answered: 2")
    assert [stored(pool)[row, None] for row in rows] == [2.5, -4, SKIP, 1, 3]


def test_the_start_is_shown(visit):
    with page.serving() as site:
        site.stage = "Reading photos"
        expect(visit(site.address, wait=False).locator("#stage")).to_have_text("Reading photos")
