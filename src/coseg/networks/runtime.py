"""ONNX Runtime, with its telemetry off. No other module may import it."""

import os
import time
from collections.abc import Mapping
from functools import cache

from coseg.core.arrays import Array
from coseg.core.errors import ModelError
from coseg.core.workers import core_count, is_alone, working
from coseg.networks.prepared import Precision

# Read once, as the library starts. Every process that runs a network passes through here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# For Windows, which ignores the variable, and for programs that imported the library before us.
onnxruntime.disable_telemetry_events()

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

_PRECISIONS: dict[str, Precision] = {CPU: "int8", CUDA: "half"}
# Every picture has its own shape, and cuDNN plans anew for each. So attention uses any kernel
# but cuDNN's (1 flash, 2 memory-efficient, 16 plain), and convolutions are not timed first.
_PROVIDER_OPTIONS = {CUDA: {"sdpa_kernel": 1 | 2 | 16, "cudnn_conv_algo_search": "HEURISTIC"}}
_CUDA_STEPS = "pip uninstall onnxruntime, then pip install 'onnxruntime-gpu[cuda,cudnn]'"
_MOST_THREADS = 4  # One picture's products are too small to keep more busy.
_PATIENCE = 3  # In start-up times, so that a short spell alone starts no second copy.


class Session:
    """One graph, ready to run. Threads may share it.

    Pictures run side by side on one core each, which scales better than threads within a
    picture. A caller that keeps working alone gets a second copy of the graph, on several cores.
    Both give the same numbers.
    """

    def __init__(self, graph: bytes, provider: str) -> None:
        began = time.thread_time()
        self._graph, self._session = graph, _start(graph, provider, threads=1)
        self._patience = _PATIENCE * (time.thread_time() - began)
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._threads = min(core_count(), _MOST_THREADS) if provider == CPU else 1
        self._threaded: onnxruntime.InferenceSession | None = None
        self._seconds_alone = 0.0

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        with working():
            if self._threads > 1 and is_alone():
                values = self._run_alone(inputs)
            else:
                self._seconds_alone = 0.0
                values = self._session.run(self._outputs, inputs)
        return dict(zip(self._outputs, values))

    def _run_alone(self, inputs: Mapping[str, Array]) -> list[Array]:
        if self._threaded is None and self._seconds_alone >= self._patience:
            self._threaded = _start(self._graph, CPU, self._threads)
        began = time.thread_time()
        values = (self._threaded or self._session).run(self._outputs, inputs)
        self._seconds_alone += time.thread_time() - began
        return values


def _start(graph: bytes, provider: str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # On a busy machine, a thread that spins takes the core from the one that it waits for.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if provider == CUDA:
        _load_cuda_libraries()
    providers = [(provider, _PROVIDER_OPTIONS.get(provider, {}))]
    session = onnxruntime.InferenceSession(graph, options, providers=providers)
    if provider not in session.get_providers():
        raise ModelError(
            f"{provider} is installed but did not start. Check its drivers, or use `device='cpu'`."
        )
    # After an error on the device, it would go on slowly on the CPU.
    session.disable_fallback()
    return session


@cache
def _load_cuda_libraries() -> None:
    """pip puts them where the system does not look."""
    onnxruntime.preload_dlls()


def precision_of(provider: str) -> Precision:
    return _PRECISIONS.get(provider, "float")


def short_name(provider: str) -> str:
    return provider.lower().removesuffix("executionprovider")


def find_provider(device: str) -> str:
    """The ONNX Runtime provider for a name such as cpu, cuda or CoreMLExecutionProvider."""
    providers = {short_name(name): name for name in onnxruntime.get_available_providers()}
    # Azure's provider calls web endpoints; it is no device.
    providers.pop("azure", None)
    if short_name(device) not in providers:
        raise ModelError(
            f"The device {device!r} is not available; this ONNX Runtime has "
            f"{', '.join(providers)}. For cuda, run: {_CUDA_STEPS}"
        )
    return providers[short_name(device)]
