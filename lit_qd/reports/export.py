"""One policy as a file that runs without lit_qd."""

import io
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from lit_qd.networks.policy import Policy
from lit_qd.networks.spaces import ObservationPart
from lit_qd.runs.files import replacing
from lit_qd.runs.json_text import as_json

EXAMPLE_BATCH = 2
"""torch.export takes an axis of size 1 for a constant."""


class WithState(nn.Module):
    """A file keeps nothing between calls, so its caller passes the memory on."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observation: Any, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.policy.step(observation, memory)


def input_names(policy: Policy) -> list[str]:
    """ONNX has no nested inputs, so each leaf of a Dict or Tuple observation is one input."""
    leaves = [".".join(["observation", *map(str, part.path)]) for part in policy.observations]
    return leaves + ["memory"] * bool(policy.memory_size)


def output_names(policy: Policy) -> list[str]:
    return ["action"] + ["next_memory"] * bool(policy.memory_size)


def usage(policy: Policy) -> str:
    """How to call the file."""
    text = f"Inputs, in order: {', '.join(input_names(policy))}."
    if not policy.memory_size:
        return text
    return (
        f"{text} Outputs: {', '.join(output_names(policy))}.\nStart each episode with a memory of float32 zeros, "
        f"[batch, {policy.memory_size}], and pass each next_memory back in."
    )


def export(policy: Policy, path: Path) -> None:
    """Writes `.pt2` or `.onnx`, by the path's suffix. Every input and output has a batch axis of any size."""
    module: nn.Module = policy
    example, batch = [_example(policy.observations)], torch.export.Dim("batch")
    if policy.memory_size:
        module = WithState(policy).eval()
        example.append(torch.zeros(EXAMPLE_BATCH, policy.memory_size))
    shapes = tree_map(lambda _: {0: batch}, tuple(example))
    program = torch.export.export(module, tuple(example), dynamic_shapes=shapes)
    # Made in memory, because torch aborts the process when its own writer meets a full disk.
    content = _pt2(program, policy) if path.suffix.lower() == ".pt2" else _onnx(program, policy)
    with replacing(path) as file:
        file.write(content)


def _label(policy: Policy) -> dict[str, Any]:
    return policy.label._asdict() | ({"memory_size": policy.memory_size} if policy.memory_size else {})


def _pt2(program: torch.export.ExportedProgram, policy: Policy) -> bytes:
    buffer = io.BytesIO()
    torch.export.save(program, buffer, extra_files={"label.json": as_json(_label(policy), indent=None)})
    return buffer.getvalue()


def _example(parts: tuple[ObservationPart, ...], depth: int = 0) -> Any:
    """A batch of observations, nested as the environment nests them."""
    first = parts[0]
    if len(first.path) == depth:
        return torch.zeros(EXAMPLE_BATCH, *first.shape, dtype=torch.int64 if first.classes else torch.float32)
    keys = list(dict.fromkeys(part.path[depth] for part in parts))
    inner = {key: _example(tuple(part for part in parts if part.path[depth] == key), depth + 1) for key in keys}
    return tuple(inner.values()) if keys == list(range(len(keys))) else inner


def _onnx(program: torch.export.ExportedProgram, policy: Policy) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists every optional package that is absent.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        converted = torch.onnx.export(
            program, input_names=input_names(policy), output_names=output_names(policy), verbose=False
        )
    assert converted is not None
    converted.rename_axes({converted.model_proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param: "batch"})
    model = converted.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    for name, value in _label(policy).items():
        model.metadata_props.add(key=name, value=as_json(value, indent=None))
    return bytes(model.SerializeToString())
