"""Brings the files of earlier releases up to today's formats.

Format 1 was written up to commit 65bcd9e. This module imports no torch, since configs are read before it.
"""

import math
import re
from itertools import pairwise
from typing import Any

from lit_qd.settings.interpolation import escaped, is_reference, map_texts

Data = dict[str, Any]

FORMAT_VERSION = 2

_MOVED = {
    r"^emitter\..*\.(surrogate|critic)\.": r"\1.",
    r"^emitter\..*\.scratch\.": "imagination.archive.",
    r"^features\.scaled\.": "scaled.",
}
"""Patterns of today's keys in a module's state, and what they were in format 1."""
_ADDED = re.compile(r"(^|\.)(scaled\.\w+|least|most|varies|limits|broken|waiting)$|^features\.|^paths$")
"""Keys that format 1 may lack. They start as in a new run."""
_REPLACED = re.compile(r"^(encoder|restarts)\.|^(rows|memory)$")
"""Parts of DDM that work in another way now, and start afresh."""
_KEPT_BY_DDM = ("members", "evaluation_episodes", "beta", "temperature", "observation_weights")


def upgraded_config(config: Data) -> Data:
    """Of a run's config.yaml, or of the config in its checkpoint. It may be damaged, and is checked afterwards."""
    if isinstance(archive := config.get("archive"), dict):
        # Its archive holds no pool to replay.
        config = config | {"archive": {"replay_share": 0.0} | archive}
    if "standardise_observations" in config:
        return config
    learner, task = config.get("learner"), config.get("task")
    if isinstance(algorithm := config.get("algorithm"), dict) and isinstance(model := algorithm.get("surrogate"), dict):
        gradient = {"gradient": "critic"} if algorithm.get("name") == "gda_qd" else {}
        config = config | {
            "algorithm": algorithm | gradient | {"surrogate": model | {"walls": False, "state_noise": 0}}
        }
    if isinstance(algorithm, dict) and algorithm.get("name") in ("ddm", "dvd", "p3s", "qd_rl"):
        config = config | {"algorithm": _upgraded_method(algorithm)}
    if isinstance(learner, dict) and learner.get("name") == "td3":
        config = config | {"learner": learner | {"early_noise": 0, "output_limit": None}}
    if isinstance(task, dict) and "kwargs" in task:
        # All its text was literal, even text that would now read the environment.
        kwargs = map_texts(task["kwargs"], lambda text: escaped(text) if is_reference(text) else text)
        config = config | {"task": task | {"kwargs": kwargs}}
    return config | {"standardise_observations": isinstance(learner, dict) and learner.get("name") == "ppo"}


def _upgraded_method(old: Data) -> Data:
    if old["name"] != "ddm":
        return old | {"restarts": False}
    new = {key: old[key] for key in ("name", *_KEPT_BY_DDM) if key in old}
    encoder = dict(old["encoder"]) if isinstance(old.get("encoder"), dict) else {}
    if not encoder.pop("anchored", True):
        return new | {"name": "ddm_published", "encoder": encoder, "epsilon": old.get("epsilon")}
    return new | {"restarts": bool(old.get("restart_period") or old.get("beta_period"))}


def upgraded_policies(header: Data, tensors: Data) -> tuple[Data, Data]:
    if header["format_version"] > 1:
        return header, tensors
    fitness = tensors["fitness"]
    unknown = {f"{name}_std": tensors[name] * math.nan for name in ("fitness", "descriptor")}
    episodes = fitness.new_full(fitness.shape, header["kind"] == "elites").long()
    return header | {"basis": "training"}, tensors | unknown | {"episodes": episodes}


def upgraded_checkpoint(checkpoint: Data, fresh: Data | None = None) -> Data:
    """`fresh` is the state of the module that will load it. Without that, only the config is brought up to date."""
    own = checkpoint["lit_qd"] | {"config": upgraded_config(checkpoint["lit_qd"]["config"])}
    if fresh is None or own["format_version"] > 1:
        return checkpoint | {"lit_qd": own}
    old, config = checkpoint["state_dict"], own["config"]
    state = _upgraded_state(old, fresh, own["counters"]["iteration"])
    if "learner.returns.mean" in fresh:
        state |= _with_clock(state, fresh)
    if "leads._extra_state" in fresh:
        state |= {key: initial for key, initial in fresh.items() if _REPLACED.search(key)}
        state |= _upgraded_restarts(old, state, config["learner"]["hidden"]) if "paths" in fresh else {}
    # Each episode's mean step came last.
    replays = [each | {"stored": each["stored"][:5]} if "stored" in each else each for each in own["replays"]]
    return checkpoint | {"lit_qd": own | {"format_version": FORMAT_VERSION, "replays": replays}, "state_dict": state}


def _with_clock(state: Data, fresh: Data) -> Data:
    """PPO's critics take the time as one more input. Its weights, and their moments in Adam, start at 0."""
    width = fresh["learner.critics"].shape[1] - state["learner.critics"].shape[1]
    at, widened = width * len(state["learner.scaled.mean"]), {}
    for key in state.keys() & {"learner.critics", "learner.optimiser.mean1", "learner.optimiser.square1"}:
        wide = widened[key] = 0 * fresh[key]
        wide[:, :at], wide[:, at + width :] = state[key][:, :at], state[key][:, at:]
    return widened


def _upgraded_restarts(old: Data, state: Data, hidden: list[int]) -> Data:
    """No member is pushed anew, and the good policies that members had given up go on the shelf."""
    restarts, standing = state["restarts._extra_state"], "restarts.standing._extra_state"
    changed = {
        "restarts._extra_state": restarts | {"push": 0 * restarts["push"]},
        standing: state[standing] | {"floor": float(old["returns.mean"])},
    }
    if "restarts.fallback" not in old:
        return changed
    mean, std = (state[f"learner.scaled.{name}"].unsqueeze(1) for name in ("mean", "std"))
    sizes = [len(mean), *hidden, len(state["features.weights"]) - len(mean)]
    weights = old["restarts.fallback"][old["restarts.has_fallback"]]
    weights = _as_shelved(weights, sizes, mean, std, is_sac="learner.log_alpha" in old)
    outlines, best = state["paths"][: len(weights)].clone(), old["_extra_state"]["best"]
    shelf = {"weights": weights, "fitness": weights.new_full((len(weights),), best), "outlines": outlines}
    return changed | {"shelf._extra_state": shelf}


def _as_shelved(rows: Any, sizes: list[int], mean: Any, std: Any, is_sac: bool) -> Any:
    """A learner's `rows` as `[policies, parameters]` of policies alone, on raw observations.

    `mean` and `std` are `[observation_size, 1]`. SAC's last layer also gave the spreads, and PPO's row ended with them.
    """
    if is_sac:
        inner = rows.shape[1] - (sizes[-2] + 1) * 2 * sizes[-1]
        last = rows[:, inner:].unflatten(1, (-1, 2 * sizes[-1]))[..., : sizes[-1]]
        rows[:, inner : inner + (sizes[-2] + 1) * sizes[-1]] = last.flatten(1).clone()
    weights = rows[:, : sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))].clone()
    first = weights[:, : (sizes[0] + 1) * sizes[1]].unflatten(1, (-1, sizes[1]))
    first[:, :-1] /= std
    first[:, -1] -= (mean * first[:, :-1]).sum(1)
    return weights


def _upgraded_state(old: Data, fresh: Data, iteration: int) -> Data:
    """Format 1 kept in the module itself what its emitters and parts now keep."""
    top = dict(old["_extra_state"])
    top |= {"generation": max(0, iteration - 1), "evaluation": top.get("scores")}
    if "trust" in top:
        top |= {"kept_promises": top["trust"], "tallies": list(top["tallies"].values())}
    state: Data = {}
    for key, initial in fresh.items():
        source = key
        for pattern, earlier in _MOVED.items():
            source = re.sub(pattern, earlier, source)
        if key == "_extra_state" or (key.endswith("._extra_state") and source not in old):
            state[key] = {name: top.get(name, value) for name, value in initial.items()}
        elif source in old:
            state[key] = old[source]
        elif _ADDED.search(key):
            state[key] = initial
    for part in [key.removesuffix("least") for key in state if key.endswith(".least")]:
        if (count := state[part + "sums"][-1]) > 0:
            # Its floor on the standard deviation is gone, so the sums take that up, and no input jumps.
            mean, std = state[part + "mean"].double(), state[part + "std"].double()
            sums = state[part + "sums"] = state[part + "sums"].clone()
            sums[len(mean) : -1] = count * ((sums[: len(mean)] / count).square() + std.square())
            state[part + "least"], state[part + "most"] = (mean - std).float(), (mean + std).float()
    return state
