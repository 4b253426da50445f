"""Pretrained models' files, from the Hugging Face Hub at a fixed revision."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

Content = TypeVar("Content")

_SECONDS_TO_ANSWER = 10


class DownloadError(ValueError):
    """A pretrained model is not on this machine, and could not be downloaded."""


class Pretrained(NamedTuple):
    """A model on the hub. `revision` is a commit, so that its weights never change under us."""

    name: str
    revision: str


def read_pretrained(model: Pretrained, file: str, read: Callable[[str], Content]) -> Content:
    """Read one of a model's files, downloading it if it is missing or damaged. Otherwise the network is not used.

    Args:
        model: The model that has the file.
        file: The file's name in the model's repository.
        read: Parses the file at a path.

    Returns:
        What `read` returns.

    Raises:
        DownloadError: If the download fails.
    """
    import huggingface_hub as hub
    from huggingface_hub import constants

    # The parsers and the hub's HTTP clients share no narrower class of errors than Exception.
    path = hub.try_to_load_from_cache(model.name, file, revision=model.revision)
    if isinstance(path, str):
        with suppress(Exception):
            return read(path)
    try:
        # One request first, because the download itself keeps retrying a hub that cannot be reached.
        hub.get_hf_file_metadata(hub.hf_hub_url(model.name, file, revision=model.revision), timeout=_SECONDS_TO_ANSWER)
        return read(hub.hf_hub_download(model.name, file, revision=model.revision, force_download=path is not None))
    except Exception as error:
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else str(error).strip().partition("\n")[0][:100]
        raise DownloadError(
            f"could not download the model {model.name} ({cause or type(error).__name__}); try again online, or copy "
            f"it into {constants.HF_HUB_CACHE} from a machine that has run "
            f"`hf download {model.name} {file} --revision {model.revision}`"
        ) from error
