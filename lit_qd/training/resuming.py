"""What must stay the same from one checkpoint to the next, and how schedules follow a new budget."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from lit_qd.errors import InputError
from lit_qd.runs.policies import Header
from lit_qd.settings.config import RESUMABLE_KEYS, Budget, Config, HorizonChange
from lit_qd.tasks.base import Task

if TYPE_CHECKING:
    from lit_qd.training.module import Algorithm

Data = dict[str, Any]

SCHEDULE_KEYS = ("budget", "horizon", "horizon_changes")
FREE_KEYS = {*RESUMABLE_KEYS, *SCHEDULE_KEYS, "compile"}
CLASS = "the algorithm's class"
ABSENT = "absent"


def spaces_of(source: Task | Header) -> Data:
    actions = asdict(source.actions)
    if isinstance(source, Header):  # it may only have their defaults
        del actions["one_hot"], actions["shape"]
    for bound in ("low", "high"):
        actions[bound] = list(actions[bound]) if len(set(actions[bound])) > 1 else actions[bound][0]
    return {
        "the observation space": [asdict(part) for part in source.observations],
        "the action space": actions,
        "the descriptor's bounds": source.bounds if isinstance(source, Header) else source.descriptor_bounds,
    }


def facts_of(module: Algorithm) -> Data:
    """What a config does not fix, because the user's code decides it."""
    task = module.task
    facts = {CLASS: type(module).__qualname__, "the task's class": type(task.unwrapped).__qualname__}
    return as_plain(facts | spaces_of(task) | {"the episode's length": task.episode_length})


def as_plain(value: Any) -> Any:
    """With lists for tuples, and Python's numbers for NumPy's, which a checkpoint may not hold."""
    if isinstance(value, dict):
        return {key: as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value


def require_same_run(saved: Data, module: Algorithm) -> None:
    """`saved` is a checkpoint's `lit_qd` entry."""
    if saved["ranks"] != module.config.trainer.ranks:
        raise InputError(f"The checkpoint was saved by {saved['ranks']} rank(s), and resumes only with as many.")
    config = {key: value for key, value in as_plain(module.config.plain()).items() if key not in FREE_KEYS}
    config["task"].pop("workers", None)
    config["task"].pop("xml", None)  # a run goes on with its own copy of the model
    then = as_plain(saved["config"] | saved.get("facts", {}))
    if difference := first_difference(then, config):
        raise InputError(f"The checkpoint does not match the config: {difference}.")
    if difference := first_difference(then, facts_of(module)):
        raise InputError(
            f"The code has changed since the checkpoint: {difference}. Put it back as it was, or start a new run."
        )


def first_difference(saved: Any, current: Any, key: str = "", exact: bool = False) -> str | None:
    """A settings key that one side lacks belongs to another release, and is no difference. `kwargs` are the user's."""
    if isinstance(saved, dict) and isinstance(current, dict):
        names = sorted(saved | current, key=lambda name: name != "name")
        parts = [(f"{key}.{name}".lstrip("."), name) for name in names if exact or (name in saved and name in current)]
        for path, name in parts:
            if name not in saved or name not in current:
                then, now = (f"{side[name]!r:.80}" if name in side else ABSENT for side in (saved, current))
                return f"{path} was {then} and is now {now}"
            if difference := first_difference(saved[name], current[name], path, exact or name == "kwargs"):
                return difference
        return None
    if isinstance(saved, list) and isinstance(current, list) and len(saved) == len(current):
        pairs = enumerate(zip(saved, current, strict=True))
        inner = next(filter(None, (first_difference(*pair, f"{key}[{at}]", exact) for at, pair in pairs)), None)
        if inner is None or len(repr(current)) > 80:
            return inner
    elif repr(saved) == repr(current) or (saved == current and (type(saved) is type(current) or not exact)):
        # NaN is itself, and in `kwargs` 1 is not True.
        return None
    return f"{key} was {saved!r:.80} and is now {current!r:.80}"


def schedule_length(config: Config, iterations_done: int) -> Budget:
    """The horizon that holds after so many iterations."""
    reached = [change.horizon for change in config.horizon_changes if change.after_iteration <= iterations_done]
    return reached[-1] if reached else config.horizon or config.budget


def saved_settings(saved: Data) -> Data:
    """The config of a checkpoint's `lit_qd` entry, as plain data."""
    lengths = {"budget": saved["horizon"], "horizon": saved["horizon"], "horizon_changes": []}
    return lengths | {key: value for key, value in saved["config"].items() if key in Config.model_fields}


def rescheduled(config: Config, saved: Data) -> Config:
    """`config` with the checkpoint's schedules, which follow a new budget unless they had a length of their own."""
    settings, counters = saved_settings(saved), saved["counters"]
    changes = tuple(HorizonChange(**change) for change in settings["horizon_changes"])
    config = config.model_copy(update={"horizon": Budget(**settings["horizon"]), "horizon_changes": changes})
    old_budget, done = Budget(**settings["budget"]), counters["iteration"]
    if config.budget == old_budget:
        return config
    last = changes[-1].horizon if changes else schedule_length(config, done)
    # Past the end of a learning rate that falls to 0, nothing would be learned.
    frozen = getattr(config.learner, "final_rate_share", None) == 0 and last.used(**counters) >= 1
    if last != old_budget and not frozen:
        return config
    earlier = [change for change in changes if change.after_iteration < done]
    change = HorizonChange(after_iteration=done, horizon=config.budget)
    return config.model_copy(update={"horizon_changes": (*earlier, change)})
