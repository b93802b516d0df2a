"""An algorithm's own entry in a Lightning checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lit_qd import distributed
from lit_qd.errors import InputError
from lit_qd.migrations import FORMAT_VERSION
from lit_qd.runs.folder import RunFolder
from lit_qd.seeding import seeded
from lit_qd.settings.checking import check
from lit_qd.settings.custom import import_path
from lit_qd.tasks import resuming
from lit_qd.tasks.base import Task
from lit_qd.training.checkpoints import read_checkpoint, upgraded
from lit_qd.training.resuming import CLASS, facts_of, require_same_run, rescheduled, saved_settings, schedule_length

if TYPE_CHECKING:
    from lit_qd.training.module import Algorithm


IN_RUN_FOLDER = "in_run_folder"
"""Set by the Recorder in its own checkpoint, which has the policies file beside it."""


def save_into(checkpoint: dict[str, Any], module: Algorithm) -> None:
    # Lightning's own progress would count a finished run's epochs as done, whatever the new budget.
    del checkpoint["loops"]
    own = checkpoint.setdefault("lit_qd", {})
    own |= {
        "format_version": FORMAT_VERSION,
        "ranks": distributed.world_size(),
        "config": module.config.as_yaml(),  # `kwargs` may hold dates, which a checkpoint may not
        "facts": facts_of(module),
        "horizon": schedule_length(module.config, 0).model_dump(),
        "counters": asdict(module.counters),
        "replays": [] if module.replay is None else module.replay.collect_states(module.device),
    }
    if not own.pop(IN_RUN_FOLDER, False) and module.counters.iteration:
        with seeded():
            own["policies"] = module.policies().as_state()


def load_from(checkpoint: dict[str, Any], module: Algorithm) -> None:
    name = Path("The checkpoint")  # a stock Trainer reads the file itself
    require_same_run(upgraded(checkpoint, name)["lit_qd"], module)
    checkpoint |= upgraded(checkpoint, name, module.state_dict())
    saved = checkpoint["lit_qd"]
    if module.replay is not None and len(saved["replays"]) != saved["ranks"]:
        raise InputError("The checkpoint does not fit this run: it lacks a replay buffer.")
    module.config = rescheduled(module.config, saved)
    module.counters, module.saved_replays = replace(module.counters, **saved["counters"]), saved["replays"]


def restore(module: Algorithm, checkpoint: dict[str, Any], path: Path) -> None:
    """What `Trainer.fit(ckpt_path=path)` does, but at once: a bad file is refused before anything starts."""
    with naming(path), seeded():
        module.on_load_checkpoint(checkpoint)
        module.load_state_dict(checkpoint["state_dict"])


def module_from[Kind: Algorithm](path: Path, kind: type[Kind], trust: bool, task: Task | None) -> Kind:
    checkpoint = read_checkpoint(path)
    with naming(path):
        saved = checkpoint["lit_qd"]
        if (name := saved.get("facts", {}).get(CLASS, kind.__qualname__)) != kind.__qualname__:
            raise InputError(f"It holds a {name}, not a {kind.__qualname__}. Use {name}.load_from_checkpoint.")
        config = check(RunFolder(path.parent.parent).with_own_model(saved_settings(saved)))
    if not trust and (code := [name for name in config.user_code if name.replace(":", ".") != import_path(kind)]):
        raise InputError(f"{path} names code to run: {', '.join(code)}. If you trust it, give trust=True.")
    with resuming():
        module = kind(config, task)
    restore(module, checkpoint, path)
    return module


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Reports what is wrong with a checkpoint's contents under the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path} does not fit this run's networks and archive: {error}") from None
