"""Brings the files of earlier releases up to today's formats. Nothing else knows an older format.

Format 1 was written up to commit 65bcd9e. This module imports no torch, since configs are read before it.
"""

import math
import re
from typing import Any

from lit_qd.settings.interpolation import escaped, is_reference, map_texts

Data = dict[str, Any]

FORMAT_VERSION = 2

_MOVED = {
    r"^emitter\..*\.(surrogate|critic)\.": r"\1.",
    r"^emitter\..*\.scratch\.": "imagination.archive.",
    r"^tokens\.": "",
    r"^standing\.returns\.": "returns.",
    r"^memory\.rows$": "memory",
}
"""Patterns of today's keys in a module's state, and what they were in format 1."""
_ADDED = re.compile(r"(^|\.)(scaled\.\w+|least|most|varies|limits|broken)$|^standing\.returns\.|^restarts\.beta_share$")
"""Keys that format 1 may lack. They start as in a new run."""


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
    if isinstance(task, dict) and "kwargs" in task:
        # All its text was literal, even text that would now read the environment.
        kwargs = map_texts(task["kwargs"], lambda text: escaped(text) if is_reference(text) else text)
        config = config | {"task": task | {"kwargs": kwargs}}
    return config | {"standardise_observations": isinstance(learner, dict) and learner.get("name") == "ppo"}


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
    state = _upgraded_state(checkpoint["state_dict"], fresh, own["counters"]["iteration"])
    return checkpoint | {"lit_qd": own | {"format_version": FORMAT_VERSION}, "state_dict": state}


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
            # P3S's `best` is a member's number, and only DDM kept the best return.
            known = top if key != "standing._extra_state" or "returns.sums" in old else {}
            state[key] = {name: known.get(name, value) for name, value in initial.items()}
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
