"""ONNX Runtime, with its telemetry off. No other module may import it."""

import os
from collections.abc import Mapping

import llvmlite.binding

from coseg.core.arrays import Array
from coseg.core.errors import ModelError

# Read once, as the library starts. Every process that runs a network passes through here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# For Windows, which ignores the variable, and for programs that imported the library before us.
onnxruntime.disable_telemetry_events()

CPU = "CPUExecutionProvider"


class Session:
    """One graph, ready to run. Threads may share it, and each call stays on its own thread."""

    def __init__(self, graph: bytes, provider: str) -> None:
        options = onnxruntime.SessionOptions()
        # Images run side by side, which scales better than threads within one image and
        # makes the result independent of the number of cores.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        processor = llvmlite.binding.get_host_cpu_features()
        if not (processor.get("avx512vnni") or processor.get("avxvnni")):
            # Older x86 processors saturate in fast 8-bit sums. The exact ones are slower.
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(graph, options, providers=[provider])
        if provider not in self._session.get_providers():
            raise ModelError(
                f"{provider} is installed but did not start. Check its drivers, "
                "or use `device='cpu'`."
            )
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs)))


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
            f"{', '.join(providers)}. For cuda, run: "
            "pip uninstall onnxruntime, then pip install onnxruntime-gpu"
        )
    return providers[short_name(device)]
