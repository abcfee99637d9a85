"""ONNX Runtime sessions of the shipped weights."""

import json
import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from segstudio.arrays import Array
from segstudio.parallel import THREADS
from segstudio.progress import BEAT_SECONDS, beat
from segstudio.supervised.classifiers import Hyperparameters, interpolate_hyperparameters

# Knowledge names the weights that it was learned with. New weights get a new name and directory,
# and the old ones stay.
WEIGHTS_NAME = "segmenter-1"
WEIGHTS_DIRECTORY = Path(__file__).parent / "weights" / WEIGHTS_NAME

_lock = threading.Lock()


@cache
def _import_runtime() -> Any:
    """All sessions share one arena, so that memory peaks at the largest graph, not at their sum."""
    import onnxruntime as ort

    ort.disable_telemetry_events()
    ort.set_default_logger_severity(4)
    memory = ort.OrtMemoryInfo(
        "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
    )
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg(0, 0, -1, -1))
    return ort


class Graph:
    """One ONNX graph, whose inputs are the leaves of nested tuples. Any thread may run it."""

    def __init__(
        self, name: str, thread_count: int = THREADS, weights: Mapping[str, Array] | None = None
    ) -> None:
        """`weights` supplies the initializers that the file leaves out."""
        with _lock:
            self._runtime = ort = _import_runtime()
        options = ort.SessionOptions()
        options.intra_op_num_threads = thread_count
        options.enable_mem_pattern = False  # tile shapes vary
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        values = {key: ort.OrtValue.ortvalue_from_numpy(v) for key, v in (weights or {}).items()}
        if values:
            options.add_external_initializers(list(values), list(values.values()))
        content = (WEIGHTS_DIRECTORY / f"{name}.onnx").read_bytes()
        self._session = ort.InferenceSession(content, options, ["CPUExecutionProvider"])
        self._input_names = [item.name for item in self._session.get_inputs()]

    def run(self, *inputs: Any, options: Any = None) -> list[Array]:
        beat()
        leaves = {f"input{index}": leaf for index, leaf in enumerate(_list_leaves(inputs))}
        feed = {name: np.ascontiguousarray(leaves[name], np.float32) for name in self._input_names}
        return self._session.run(None, feed, options)

    def run_cancellable(self, *inputs: Any) -> list[Array]:
        """Run on another thread, which stops at its next operator if this one is cancelled."""
        options = self._runtime.RunOptions()
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(self.run, *inputs, options=options)
            try:
                while wait([future], BEAT_SECONDS).not_done:
                    beat()
            finally:
                options.terminate = True
        return future.result()


def _list_leaves(value: Any) -> Iterator[Array]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _list_leaves(item)
    else:
        yield value


def load_graph(name: str, thread_count: int = THREADS) -> Graph:
    return _load_graph(name, thread_count, os.getpid())


@cache
def _load_graph(name: str, thread_count: int, process_id: int) -> Graph:
    """One session per process: a forked child inherits no threads."""
    return Graph(name, thread_count)


@cache
def _load_log_hyperparameters() -> Array:
    values = json.loads((WEIGHTS_DIRECTORY / "hyperparameters.json").read_bytes())
    return np.log(np.array([values[name] for name in Hyperparameters._fields], np.float32).T)


def get_hyperparameters(density: float) -> Hyperparameters:
    return interpolate_hyperparameters(np, _load_log_hyperparameters(), np.float32(density))
