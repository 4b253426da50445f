"""Ending a command on Ctrl-C."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def quiet_interrupt() -> Iterator[None]:
    """On Ctrl-C, let the block clean up, then end the process with status 130 and no traceback.

    Catching `KeyboardInterrupt` is not enough. An extension module that is loading turns it into an `ImportError`, and
    Python prints and drops it if it is raised in a callback of the garbage collector, such as JAX's.
    """
    pressed = False

    def interrupt(*_: Any) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def interrupt_again(dropped: Any) -> None:
        if pressed:
            threading.Timer(0.05, _thread.interrupt_main).start()
        else:
            sys.__unraisablehook__(dropped)

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # A shell's background job ignores Ctrl-C.
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = interrupt_again
    try:
        yield
    finally:
        if pressed:
            print("ital: interrupted", file=sys.stderr, flush=True)
            os._exit(130)  # A normal exit would tear XLA down while its threads still compile.
