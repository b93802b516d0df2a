"""A user's own Trainer: what it cannot do with an algorithm, and which of its defaults need changing."""

import warnings
from typing import TYPE_CHECKING, Any, cast

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import BatchSizeFinder, LearningRateFinder, ModelCheckpoint
from lightning.pytorch.trainer.states import TrainerFn

from lit_qd.errors import InputError
from lit_qd.training.feed import epochs_in
from lit_qd.training.strategy import PopulationDDP

if TYPE_CHECKING:
    from lit_qd.training.module import Algorithm

TUNERS = (BatchSizeFinder, LearningRateFinder)


def callbacks_of(trainer: Trainer) -> list[Callback]:
    return trainer.callbacks  # type: ignore[attr-defined]


def require_usable(trainer: Trainer, module: Algorithm) -> None:
    callbacks, ranks = callbacks_of(trainer), trainer.world_size
    if any(isinstance(each, TUNERS) for each in callbacks):
        # The Tuner takes its callback off again only when it succeeds.
        callbacks[:] = [each for each in callbacks if not isinstance(each, TUNERS)]
        raise InputError(
            "Lightning's Tuner cannot work here: batch sizes and learning rates are part of the config. "
            "Search over them with `lit-qd sweep`."
        )
    if trainer.state.fn != TrainerFn.FITTING:
        raise InputError(
            "An algorithm supports Trainer.fit alone, not validate, test or predict. "
            "Score a run with `lit-qd evaluate`, and act with module.policies()."
        )
    if (device := trainer.strategy.root_device.type) not in ("cpu", "cuda"):
        raise InputError(
            f"lit_qd runs on a CPU or on CUDA, and the Trainer chose {device.upper()}, which lacks float64. "
            'Give Trainer(accelerator="cpu").'
        )
    if trainer.precision not in ("32-true", "bf16-mixed"):
        raise InputError(f'Trainer(precision="{trainer.precision}") is not supported. Use "32-true" or "bf16-mixed".')
    if trainer.accumulate_grad_batches != 1 or trainer.gradient_clip_val:
        raise InputError(
            "Trainer's accumulate_grad_batches and gradient_clip_val cannot work here, since an algorithm steps "
            "its own optimisers. Set batch sizes and clipping in the config."
        )
    if trainer.fit_loop._data_source.instance is not module:
        raise InputError("An algorithm plays its own episodes. Call Trainer.fit(module) with no dataloader.")
    if any(isinstance(each, ModelCheckpoint) and each._train_time_interval for each in callbacks):
        raise InputError(
            "ModelCheckpoint(train_time_interval=...) never saves under manual optimisation. Give it "
            "every_n_train_steps, or build with a run folder and set checkpoint.every_seconds."
        )
    if ranks > 1 and not isinstance(trainer.strategy, PopulationDDP):
        raise InputError("Several ranks need Trainer(strategy=lit_qd.training.strategy.PopulationDDP()).")
    if ranks != module.config.trainer.ranks:
        raise InputError(
            f"The Trainer has {ranks} ranks, but the config has {module.config.trainer.ranks}. "
            "Set trainer.devices and trainer.num_nodes to match."
        )


def adapt_defaults(trainer: Trainer) -> None:
    # Both tell of mistakes in a module with gradients of its own.
    warnings.filterwarnings("ignore", "Using ModelCheckpoint with manual optimization")
    warnings.filterwarnings("ignore", ".*configure_optimizers` returned `None`")
    for saver in trainer.checkpoint_callbacks:
        if type(saver) is ModelCheckpoint and vars(saver) | {"_fs": 0} == vars(ModelCheckpoint()) | {"_fs": 0}:
            saver.__class__ = OccasionalCheckpoint  # in place, since the user may hold it


def set_clocks(trainer: Trainer, module: Algorithm) -> None:
    """`global_step` and `current_epoch` go on from where the module is, in any Trainer."""
    loop, iteration = trainer.fit_loop, module.counters.iteration
    steps = loop.epoch_loop.manual_optimization.optim_step_progress.total
    steps.ready = steps.completed = loop.epoch_loop._batches_that_stepped = iteration
    epochs: Any = loop.epoch_progress.current
    done = min(iteration, epochs_in(min(1, module.budget_used)))
    epochs.ready = epochs.started = epochs.processed = epochs.completed = done


class OccasionalCheckpoint(ModelCheckpoint):
    """Takes the place of the one that a Trainer adds unasked, which would write the replay buffer every epoch."""

    _saved_at = 0.0

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        module = cast("Algorithm", pl_module)
        if module.counters.seconds - self._saved_at >= module.config.checkpoint.every_seconds:
            self.on_train_end(trainer, module)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        super().on_train_epoch_end(trainer, pl_module)
        self._saved_at = pl_module.counters.seconds
