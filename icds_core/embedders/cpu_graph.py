"""A network's forward pass as a graph, which ONNX Runtime runs on a CPU: in `float32`, or on 8-bit integers."""

import io
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from icds_core.base.store import Store

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # by default, ONNX Runtime reports to its makers

STAGE, _FILE = "graphs", "graph.onnx"
LONGEST = 512  # pieces. A trace may hold only for the lengths that it was tried on
FEWEST_WEIGHTS = 5_000_000  # a smaller network is done before its graph is made
_INPUTS = ["input_ids", "attention_mask"]

ModelInputs = dict[str, torch.Tensor]
Pass = Callable[[ModelInputs], Sequence[torch.Tensor]]


def is_worth_a_graph(model: Any) -> bool:
    return model.device.type == "cpu" and model.dtype == torch.float32 and model.num_parameters() >= FEWEST_WEIGHTS


@torch.no_grad()
def as_graph(
    model: Any, run: Pass, probes: Sequence[ModelInputs], kept: tuple[Store, str] | None = None
) -> "Graph | None":
    """What `run` does with the model; or None, unless it gives the same for the probes. The first probe is traced.

    `kept` is the store and the key that spare the next process the seconds that this takes.
    """
    traced = _Traced(model, run).eval()
    if kept and (stored := kept[0].get(STAGE, kept[1])):
        return Graph(stored.file(_FILE).read_bytes(), traced)
    given, axes = tuple(probes[0][name] for name in _INPUTS), {name: {0: "texts", 1: "pieces"} for name in _INPUTS}
    options = {"export_params": False, "do_constant_folding": False, "opset_version": 20, "dynamo": False}
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(traced, given, file := io.BytesIO(), input_names=_INPUTS, dynamic_axes=axes, **options)
        graph = Graph(file.getvalue(), traced)
        for probe in probes:
            used = probe["attention_mask"].bool()
            for ours, theirs in zip(graph(probe), run(probe), strict=True):
                if not ((ours - theirs).norm(dim=-1) <= 1e-4 * theirs.norm(dim=-1))[used].all():
                    return None
    except Exception:  # PyTorch runs what cannot be traced
        return None
    if kept:
        with kept[0].put(STAGE, kept[1]) as draft:
            (draft.folder / _FILE).write_bytes(file.getvalue())
    return graph


class _Traced(torch.nn.Module):
    def __init__(self, model: Any, run: Pass) -> None:
        super().__init__()
        self.model, self._run = model, run

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self._run(dict(zip(_INPUTS, inputs, strict=True))))


class Graph:
    """The weights stay outside the file, which would be a copy of them, and could not pass 2 GB."""

    def __init__(self, file: bytes, traced: _Traced) -> None:
        import onnx

        self._model, state = onnx.load_from_string(file), traced.state_dict()
        self._weights, self._sessions, self._lock = dict[str, Any](), dict[int, Any](), threading.Lock()
        for each in [each for each in self._model.graph.input if each.name not in _INPUTS]:
            self._weights[each.name] = state[each.name].numpy()
            self._model.graph.input.remove(each)
        self._inputs = [each.name for each in self._model.graph.input]

    def __call__(self, inputs: ModelInputs) -> list[torch.Tensor]:
        """On as many cores as PyTorch would take in this thread."""
        with self._lock:
            if (threads := torch.get_num_threads()) not in self._sessions:
                self._sessions[threads] = self._session(threads)
        found = self._sessions[threads].run(None, {name: inputs[name].numpy() for name in self._inputs})
        return list(map(torch.from_numpy, found))

    def _session(self, threads: int) -> Any:
        import onnx
        import onnxruntime

        graph, matrices = self._model.graph, {}
        graph.ClearField("initializer")
        for name in self._weights.keys() & {name for node in graph.node for name in node.input}:
            value = np.asarray(self._weights[name], order="C")
            kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
            tensor = graph.initializer.add(name=name, dims=value.shape, data_type=kind)
            if value.ndim > 1:
                tensor.data_location = onnx.TensorProto.EXTERNAL
                tensor.external_data.add(key="location", value="memory")
                matrices[name] = onnxruntime.OrtValue.ortvalue_from_numpy(value)
            else:
                tensor.raw_data = value.tobytes()
        options = onnxruntime.SessionOptions()
        options.add_external_initializers(list(matrices), list(matrices.values()))
        options.intra_op_num_threads, options.enable_mem_pattern, options.log_severity_level = threads, False, 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle threads would keep their cores
        return onnxruntime.InferenceSession(self._model.SerializeToString(), options, ["CPUExecutionProvider"])

    def quantise(self) -> int:
        """Changes the products with weights, and gives their number.

        Each token has a range of its own. With one for the batch, as ONNX Runtime's quantiser has, a vector would
        depend on the other texts, and a few huge values would drown all the others.
        """
        from onnx import helper

        graph, weights, nodes, steps = self._model.graph, self._weights, list[Any](), dict[str, tuple[str, ...]]()
        matrices, one = {name: each for name, each in weights.items() if each.ndim == 2}, np.float32(1)

        def add(operator: str, *inputs: Any, out: str | None = None, domain: str | None = None) -> str:
            names = [each if isinstance(each, str) else f"{len(nodes)} {at}" for at, each in enumerate(inputs)]
            weights.update((name, each) for name, each in zip(names, inputs, strict=True) if name is not each)
            nodes.append(helper.make_node(operator, names, [out := out or f"step {len(nodes)}"], domain=domain))
            return out

        for node in graph.node:
            if node.op_type in ("Transpose", "Identity") and (matrix := matrices.get(node.input[0])) is not None:
                matrices[node.output[0]] = matrix.T if node.op_type == "Transpose" else matrix
            if node.op_type != "MatMul" or (matrix := matrices.get(node.input[1])) is None:
                nodes.append(node)
                continue
            if (x := node.input[0]) not in steps:
                lowest = add("ReduceMin", x, [-1])
                step = add("Max", add("Mul", add("Sub", add("ReduceMax", x, [-1]), lowest), one / 255), one / 1e12)
                scaled = add("Mul", add("Sub", x, lowest), add("Reciprocal", step))
                steps[x] = add("QuantizeLinear", scaled, one, np.uint8(0)), step, lowest
            # Processors without VNNI add two neighbours' products in 16 bits, so their weights' sum must fit in 8.
            scales = np.maximum(np.abs(matrix), np.abs(matrix + np.roll(matrix, 1, 0))).max(axis=0).clip(1e-12) / 127
            (whole, step, lowest), rounded = steps[x], np.rint(matrix / scales)
            product = add("MatMulIntegerToFloat", whole, rounded.astype(np.int8), one, scales, domain="com.microsoft")
            add("Add", add("Mul", product, step), add("Mul", lowest, rounded.sum(axis=0) * scales), out=node.output[0])
        needed = {each.name for each in graph.output}
        for node in reversed(nodes):
            needed.update(node.input if needed.intersection(node.output) else ())
        graph.ClearField("node")
        graph.node.extend(node for node in nodes if needed.intersection(node.output))
        self._model.opset_import.add(domain="com.microsoft", version=1)
        self._sessions.clear()
        return len(steps)
