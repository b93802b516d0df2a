"""An MLP that was trained elsewhere, from a module or a file. Reading a file runs none of its code."""

import io
import json
import pickle
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from lit_qd.errors import InputError

Affine = tuple[Tensor, Tensor]
"""A weight `[inputs, outputs]` and a bias `[outputs]`, in float64."""
Activation = Literal["relu", "tanh"]

ACTIVATIONS: dict[type, Activation] = {nn.ReLU: "relu", nn.Tanh: "tanh"}
IDLE = (nn.Identity, nn.Flatten, nn.Dropout)
KEEP_THE_ARGMAX = (nn.Softmax, nn.LogSoftmax)
SB3_ACTORS: dict[str, tuple[tuple[str, ...], Activation, Literal["tanh", "clip"]]] = {
    "action_net.weight": (("mlp_extractor.policy_net.", "action_net."), "tanh", "clip"),  # PPO, A2C
    "actor.mu.0.weight": (("actor.mu.",), "relu", "tanh"),  # TD3, DDPG
    "actor.mu.weight": (("actor.latent_pi.", "actor.mu."), "relu", "tanh"),  # SAC
    "q_net.q_net.0.weight": (("q_net.q_net.",), "relu", "clip"),  # DQN
}
"""By a tensor that only that kind has: the actor's parts, its default activation, and its output."""


@dataclass(frozen=True)
class ForeignMLP:
    layers: list[Affine]
    activation: Activation | None = None
    """None if there is no hidden layer, or the file does not say."""
    output: Literal["tanh", "clip"] | None = None
    """A tanh spans the actions' bounds. Outputs that are clipped are in the environment's own units."""

    @property
    def sizes(self) -> tuple[int, ...]:
        return len(self.layers[0][0]), *(len(bias) for _, bias in self.layers)


def from_module(network: nn.Module) -> ForeignMLP:
    """As it acts in eval mode. Linear steps in a row, such as a normaliser and the first layer, become one."""
    steps = [step for step in _steps(network) if type(step) not in IDLE]
    while steps and type(steps[-1]) in KEEP_THE_ARGMAX:
        steps.pop()
    squashed = bool(steps) and type(steps[-1]) is nn.Tanh
    layers: list[Affine] = []
    between: list[Activation] = []
    for step in steps[: len(steps) - squashed]:
        if type(step) in ACTIVATIONS and len(between) < len(layers):
            between.append(ACTIVATIONS[type(step)])
            continue
        weight, bias = _affine(step)
        if layers and len(layers[-1][1]) != len(weight):
            raise InputError(f"Its layers do not join: {len(layers[-1][1])} outputs go into {step}.")
        if len(between) < len(layers):
            first_weight, first_bias = layers.pop()
            weight, bias = first_weight @ weight, first_bias @ weight + bias
        layers.append((weight, bias))
    if len(between) == len(layers):
        raise InputError(
            "It should end with a Linear layer, or with one and a Tanh. Of a Stable-Baselines3 PPO model, give "
            "nn.Sequential(policy.mlp_extractor.policy_net, policy.action_net), or the model's .zip file."
        )
    if len(set(between)) > 1:
        raise InputError("It has both ReLU and Tanh between its layers, and a policy has one or the other.")
    return ForeignMLP(layers, between[0] if between else None, "tanh" if squashed else "clip")


def _steps(module: nn.Module) -> Iterator[nn.Module]:
    if type(module).forward is nn.Sequential.forward:
        for step in module:  # type: ignore[attr-defined]
            yield from _steps(step)
    else:
        yield module


def _affine(step: Any) -> Affine:
    if type(step) is nn.Linear:
        return _linear(step.weight, step.bias)
    if type(step) is nn.BatchNorm1d and step.running_mean is not None and step.running_var is not None:
        gain = (step.running_var.double() + step.eps).rsqrt() * (step.weight if step.affine else 1)
        return _linear(gain.diag(), (step.bias if step.affine else 0) - gain * step.running_mean)
    raise InputError(
        f"It has a {type(step).__name__} where no policy could. A policy is an nn.Sequential of Linear layers, with "
        "ReLU or Tanh between them."
    )


def _linear(weight: Tensor, bias: Tensor | None) -> Affine:
    bias = torch.zeros(len(weight)) if bias is None else bias
    return weight.detach().to("cpu", torch.float64).T, bias.detach().to("cpu", torch.float64)


def from_state_dict(state: Mapping[Any, Any]) -> ForeignMLP:
    """It holds no activations. Layers go by their numbers if all have one, since some formats sort names as text."""
    names = [name for name in state if re.search(r"(^|\.)weight$", str(name))]
    known = {*names, *(name.removesuffix("weight") + "bias" for name in names)}
    strangers = [name for name in state if name not in known or not isinstance(state[name], Tensor)]
    if strangers := strangers or [name for name in names if state[name].ndim != 2]:
        raise InputError(f"It should hold the Linear layers of one MLP and nothing else, but it has {strangers[0]!r}.")
    if not names:
        raise InputError("It holds no layers.")
    if len({re.sub(r"\d+", "", name) for name in names}) == 1:
        names.sort(key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    layers = [_linear(state[name], state.get(name.removesuffix("weight") + "bias")) for name in names]
    inputs, outputs = [len(weight) for weight, _ in layers], [tuple(bias.shape) for _, bias in layers]
    if outputs != [(weight.shape[1],) for weight, _ in layers] or [(size,) for size in inputs[1:]] != outputs[:-1]:
        shapes = ", ".join(f"{name} {list(state[name].shape)}" for name in names)
        raise InputError(f"Its layers do not join into one MLP: {shapes}.")
    return ForeignMLP(layers)


def from_file(path: Path) -> ForeignMLP:
    """What `torch.save` wrote of an nn.Sequential or of its state dict, that as safetensors, or an SB3 model."""
    try:
        if path.suffix == ".safetensors":
            return from_state_dict(load_file(path))
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if {"data", "policy.pth"} <= set(archive.namelist()):
                    return _from_sb3(json.loads(archive.read("data")), _loaded(io.BytesIO(archive.read("policy.pth"))))
        saved = _loaded(path)
        if isinstance(saved, nn.Module):
            return from_module(saved)
        return from_state_dict(saved)
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        found = re.search(r"GLOBAL ([\w.]+)", str(error))
        raise InputError(
            f"It names {found[1]}, which is code, so it was not loaded. Save an nn.Sequential of torch's own layers."
            if found
            else "It is damaged, or is not a run, a policy file or a network in torch.save's zip format."
        ) from None
    except (SafetensorError, zipfile.BadZipFile, RuntimeError, EOFError, OSError, ValueError, LookupError) as error:
        raise InputError(f"It is damaged, or is not a saved network: {str(error).partition('. ')[0]}") from None
    except TypeError, AttributeError:
        raise InputError("It holds neither an nn.Sequential nor a state dict.") from None


def _loaded(file: Path | io.BytesIO) -> Any:
    """torch's own layers are allowed, even those that no policy has, so that the refusal can name them."""
    layers = [each for each in vars(nn.modules).values() if isinstance(each, type) and issubclass(each, nn.Module)]
    with torch.serialization.safe_globals(layers):  # type: ignore[arg-type]
        return torch.load(file, map_location="cpu", weights_only=True)


def _from_sb3(about: dict[str, Any], state: dict[str, Tensor]) -> ForeignMLP:
    """Its `data` has each pickled setting as text too, which is all that is read."""
    options = about.get("policy_kwargs", {})
    kind = next((SB3_ACTORS[name] for name in SB3_ACTORS if name in state), None)
    own_parts = "features_extractor_class" in options or any(re.search("features_extractor|lstm", key) for key in state)
    if kind is None or own_parts or "actor.log_std" in state:
        raise InputError("Its actor is not a plain MLP of PPO, A2C, TD3, DDPG, DQN, or SAC without gSDE.")
    parts, activation, output = kind
    if chosen := re.search(r"(\w+)'>", str(options.get("activation_fn", ""))):
        if chosen[1] not in ("ReLU", "Tanh"):
            raise InputError(f"Its activation is {chosen[1]}, and a policy's is ReLU or Tanh.")
        activation = "relu" if chosen[1] == "ReLU" else "tanh"
    network = from_state_dict({name: state[name] for part in parts for name in state if name.startswith(part)})
    return replace(network, activation=activation, output="tanh" if options.get("squash_output") else output)
