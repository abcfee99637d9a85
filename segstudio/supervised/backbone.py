"""The pretrained backbone, DINOv2-small: its download and its ONNX Runtime session."""

import io
import logging
import os
import threading
import time
from pathlib import Path
from typing import Any

from segstudio.errors import Cancelled, InputError
from segstudio.progress import Progress, beat, silent, watched
from segstudio.supervised.runtime import Graph

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
BACKBONE_NAME = f"{REPOSITORY}@{REVISION}"
FILE_NAME = "model.safetensors"
CHANNEL_COUNT = 384
PATCH_PIXELS = 14
RETRY_SECONDS = 600  # after a failed download, so that each stroke does not wait for the network
REMEDY = (
    f"Connect to the internet once, or set SEGSTUDIO_MODEL to a directory that holds {FILE_NAME} "
    f"of {REPOSITORY}."
)

_lock = threading.Lock()
_graphs: dict[tuple[str | None, int], Graph] = {}
_failure_times: list[float] = []
_download_fraction: list[float] = []


def load_backbone(progress: Progress = silent, required: bool = False) -> Graph | None:
    """Return the backbone, or None if it cannot be downloaded and is not `required`.

    It is read from the directory in SEGSTUDIO_MODEL, or else from the Hugging Face cache.
    """
    key = os.environ.get("SEGSTUDIO_MODEL") or None, os.getpid()

    def load() -> Graph | None:
        with _lock:
            if key not in _graphs and (path := _find_weights(key[0], required)):
                _graphs[key] = _open_weights(path)
            return _graphs.get(key)

    def report(_: float, doing: str) -> None:
        if fractions := _download_fraction[:]:
            doing = f"Downloading the pretrained model, once (88 MB): {fractions[0]:.0%}"
        progress(0, doing)

    graph = _graphs.get(key) or watched(load, report, "Loading the pretrained model")
    if required and not graph:
        raise InputError(f"features='deep' needs the pretrained model. {REMEDY}")
    return graph


def _find_weights(directory: str | None, retry: bool) -> Path | None:
    if directory:
        return Path(directory) / FILE_NAME
    from huggingface_hub import try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION), str):
        return Path(cached)
    if not retry and _failure_times and time.monotonic() < _failure_times[0] + RETRY_SECONDS:
        return None
    try:
        return _download_weights()
    except Cancelled:
        raise
    except Exception as error:  # the client raises many kinds for a missing network or a full disk
        logging.getLogger(__name__).debug("The download failed", exc_info=error)
        _failure_times[:] = [time.monotonic()]
        return None
    finally:
        _download_fraction.clear()


def _download_weights() -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from tqdm import tqdm

    class ProgressBar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            total, initial = options.get("total"), options.get("initial", 0)
            super().__init__(total=total, initial=initial, file=io.StringIO())

        def update(self, n: float = 1) -> None:
            super().update(n)
            _download_fraction[:] = [self.n / (self.total or 1)]
            beat()

    # One request first: without a network, the download itself retries for over 20 seconds.
    url = hf_hub_url(REPOSITORY, FILE_NAME, revision=REVISION)
    get_hf_file_metadata(url, token=False)
    options: dict[str, Any] = {"revision": REVISION, "tqdm_class": ProgressBar, "token": False}
    return Path(hf_hub_download(REPOSITORY, FILE_NAME, **options))


def _open_weights(path: Path) -> Graph:
    """safetensors files hold numbers only, so reading one runs no code."""
    from safetensors.numpy import load_file

    try:
        weights = load_file(path)
        weights.pop("embeddings.mask_token", None)
        return Graph("backbone", weights=weights)
    except Exception as error:  # safetensors and ONNX Runtime have their own exception types
        raise InputError(f"Cannot load {path} as the weights of {REPOSITORY}. {REMEDY}") from error
