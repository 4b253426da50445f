"""The files in a folder and below it, through links."""

import os
from collections import defaultdict, deque
from pathlib import Path


def list_files(folder: Path) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Walk `folder`, entering each folder once, and under its own name where links lead to it too.

    Returns:
        For each file's name relative to `folder`, in sorted order, a stamp that changes whenever the file does; and
        the names that were passed over, by the reason.
    """
    stamps, passed_over = {}, defaultdict(list)
    root, entered = folder.resolve(), set()
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        place = Path(os.path.realpath(folder / prefix))
        if place in entered or place in root.parents:
            passed_over["links to folders that are read already, or that hold this one"].append(prefix)
            continue
        entered.add(place)
        try:
            entries = sorted(os.scandir(place), key=lambda entry: entry.name)
        except OSError:
            if not prefix:
                raise
            passed_over["not readable"].append(prefix)
            continue
        for entry in entries:
            name = prefix + entry.name
            try:
                name.encode()
                if entry.name.startswith("."):
                    if entry.name != ".DS_Store" and not entry.name.startswith("._"):  # macOS's own records
                        passed_over["hidden"].append(name)
                elif entry.is_dir():
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(name + "/")
                elif entry.is_file():
                    status = entry.stat()
                    stamps[name] = f"{entry.path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                else:
                    passed_over["broken links or special files"].append(name)
            except UnicodeEncodeError:
                passed_over["names that are not UTF-8"].append(name)
            except OSError:
                passed_over["not readable"].append(name)
    return dict(sorted(stamps.items())), passed_over
