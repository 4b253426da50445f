"""The time in `ital label` from a key press to the next example, with 100,000 rows and the default model."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from experiments.common import machine, publish
from experiments.speed.commands import blobs

ROWS, FEATURES, CLASSES, LABELS = 100_000, 20, 9, 45
SECONDS, PAUSE = 55, 0.4
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]

# The browser times itself, from the key to the end of the frame that shows another row.
PRESS = """(key) => new Promise((done) => {
  const card = document.getElementById("card"), row = card.dataset.row, start = performance.now();
  const hadGuess = !document.getElementById("guess").hidden;
  const observer = new MutationObserver(() => {
    if (card.dataset.row === row) return;
    observer.disconnect();
    const reply = performance.now() - start;
    requestAnimationFrame(() => setTimeout(() => done([performance.now() - start, reply, hadGuess])));
  });
  observer.observe(card, { attributes: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, code: `Digit${key}`, bubbles: true }));
})"""


def label(tab, truth):
    """For each answer: the milliseconds to the next example, with and without painting, and if there was a guess."""
    results, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        row = int(tab.locator("#card").get_attribute("data-row"))
        results.append(tab.evaluate(PRESS, str(truth[row] + 1)))
        time.sleep(PAUSE)
    return np.array(results, float).T


def measure(folder):
    x, y, _ = blobs(ROWS, FEATURES)
    y %= CLASSES
    keys = pd.Index(pd.unique(y[:LABELS])).get_indexer(y)  # A class's key is its place among the first labels.
    table = pd.DataFrame(x).add_prefix("x").assign(label=pd.Series(y[:LABELS]).map("class {}".format))
    table.to_csv(folder / "pool.csv", index=False, float_format="%.3f")
    command = [sys.executable, "-m", "ital_jax", "label", "pool.csv", "--no-browser"]
    environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        start = time.monotonic()
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                tab.goto(server.stdout.readline())
                tab.locator("#card[data-row]").wait_for(timeout=60_000)
                return time.monotonic() - start, *label(tab, keys)
            finally:
                server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        first, times, replies, had_guess = measure(Path(name))
    fitted = np.maximum.accumulate(had_guess) > 0
    rows = [
        {"while the model is": stage, "answers": len(part)}
        | {
            f"{name}, ms": f"{np.percentile(part, q):.0f}"
            for name, q in (("median", 50), ("95%", 95), ("longest", 100))
        }
        | {"95% without painting, ms": f"{np.percentile(replies[where], 95):.0f}"}
        for stage, where in (("starting", ~fitted), ("refitting", fitted))
        if len(part := times[where])
    ]
    publish("speed_page", rows, f"The first example came {first:.0f} s after the command. {machine()}")
