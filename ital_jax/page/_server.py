"""The page's server, in a thread of its own."""

import ipaddress
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from ital_jax.page._app import Site, make_app
from ital_jax.page._guard import Guard


@contextmanager
def serving(host: str = "127.0.0.1", port: int = 0) -> Iterator[Site]:
    """Serve the page while the block runs. It shows the site's `stage` until the site is given a `worker`.

    Args:
        host: The address to listen on.
        port: The port, or 0 for any that is free.

    Raises:
        ValueError: If it cannot listen there.
    """
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ValueError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, a reply's body waits some 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound, port = listener.getsockname()[:2]
    everywhere, token = ipaddress.ip_address(bound).is_unspecified, secrets.token_urlsafe(18)
    name = socket.gethostname() if everywhere else host
    site = Site(f"http://{f'[{name}]' if ':' in name else name}:{port}/{token}/")
    names = {"localhost", "127.0.0.1", "::1", bound, name.lower()}
    app = Guard(make_app(site, token), token, names, everywhere)
    config = uvicorn.Config(
        app, log_config=None, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="page", daemon=True)
    thread.start()
    try:
        yield site
    finally:
        server.should_exit = True
        thread.join(3)
        listener.close()
