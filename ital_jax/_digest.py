"""Which code made a result. The version number cannot tell, because the source is edited between releases."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent


def code_digest(*folders: Path) -> str:
    """A short name for this code, which changes with any edit of the package's source.

    Args:
        *folders: Your own folders of Python files that also decide a result.

    Returns:
        Twelve hexadecimal digits. They do not depend on where the code is installed, or on its line endings.
    """
    return hashlib.sha256(b"".join(map(_digest_sources, (_PACKAGE, *folders)))).hexdigest()[:12]


@cache
def _digest_sources(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*.py")):
        digest.update(name.encode() + b"\0" + (folder / name).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.digest()


_digest_sources(_PACKAGE)  # Read it on import, since a later edit does not change the code that this process runs.
