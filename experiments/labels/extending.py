"""Runs the code in `docs/extending.md`, and writes its tables there."""

import re

from experiments.common import RESULTS, publish

if __name__ == "__main__":
    page, found = (RESULTS.parent / "extending.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), found)
    for name in ("criteria", "prototypes"):
        publish(f"extending_{name}", found[name])
