"""Runs the tutorial on a new criterion, and writes its table and its plot into the docs."""

import re
import tempfile
from contextlib import chdir

from experiments.common import RESULTS, publish, save

if __name__ == "__main__":
    page, names = (RESULTS.parent / "tutorial-criterion.md").read_text(encoding="utf-8"), {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    publish("tutorial_criterion", names["table"])
    save("tutorial_criterion", names["figure"].axes)
