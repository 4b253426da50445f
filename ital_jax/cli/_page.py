"""`ital label`: the labelling page."""

import gc
import sys
import threading
import webbrowser
from contextlib import ExitStack
from typing import Annotated

from typer import Option

from ital_jax._checks import check_count
from ital_jax.cli._inputs import Inputs, Pool, takes_inputs
from ital_jax.cli._process import cache_compilations, say


@takes_inputs
def label(
    inputs: Inputs,
    pool: Pool,
    host: Annotated[
        str, Option(help="The address to listen on. With 0.0.0.0, others on your network can label too.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(help="The port to listen on. Default: any that is free.", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Whether to open the page in your browser.")] = True,
) -> None:
    """Label in your browser, while the model picks. Answers are kept in a file beside the pool."""
    check_count("--port", port, 0, 65535)
    if not host:
        raise ValueError("--host needs an address, such as 127.0.0.1")
    pool.stat()  # A mistyped name is refused before anything is made beside it.
    cache_compilations()
    from filelock import FileLock, Timeout

    from ital_jax import files, page

    journal_path = files.journal_path(pool, inputs.label)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(f"{journal_path}.page.lock", timeout=0))
        except Timeout:
            raise ValueError(
                f"another `ital label` is serving {pool}; open the address that it printed, in as many tabs as you like"
            ) from None
        site = stack.enter_context(page.serving(host, port))
        print(site.address, flush=True)
        say(f"Label at that address. Each answer is saved in {journal_path}. Ctrl-C ends this.")
        is_read = threading.Event()
        if browser:  # A browser that runs in the terminal would never return.
            threading.Thread(target=_open_browser, args=(site.address, is_read), daemon=True).start()
        site.stage = f"Reading {pool.resolve().name}" + ("" if files.is_table(pool) else " and its features")
        learner, data, journal = inputs.open(pool, needs_column=False)
        site.worker = page.Worker(page.Session(pool, inputs.label, learner, data, journal), learner, inputs.recall)
        is_read.set()
        # While JAX traces, a request waits this long each time that it needs the interpreter back. The default is 5 ms.
        sys.setswitchinterval(0.0005)
        gc.freeze()  # A full collection would walk all that has been imported and read, while requests wait.
        site.worker.run()


def _open_browser(address: str, is_read: threading.Event) -> None:
    """A mistake in the options usually ends the command within this wait, and then leaves no dead tab behind."""
    is_read.wait(2)
    webbrowser.open(address)
