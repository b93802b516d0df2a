"""Gives a new module the policies of `init`, and the models that were trained with them."""

import warnings

import torch
from torch import Tensor, nn

from lit_qd.algorithms.archive_search import ArchiveSearch
from lit_qd.algorithms.population import Population
from lit_qd.errors import InputError
from lit_qd.learners.base import Learner
from lit_qd.networks.rescaling import RAW, rescale
from lit_qd.networks.stacked import StackedMLP
from lit_qd.qd.emitters.surrogate_gradient import SurrogateGradient
from lit_qd.qd.surrogate import Surrogate
from lit_qd.seeding import seeded
from lit_qd.training.module import Algorithm
from lit_qd.training.resuming import schedule_length
from lit_qd.training.source import Source

REPLAYED_SHARE = 0.25
"""Of the budget, about the most that a run with a trained surrogate spends on the elites of another task."""
SAC_LOG_STD = -1.0
"""For a policy that comes without one."""


def start(module: Algorithm, source: Source) -> None:
    assert module.newcomers is not None
    if isinstance(module, ArchiveSearch):
        module.newcomers.batches = _batches_for_archive(module, source)
    elif isinstance(module, Population):
        _start_members(module, source)
    else:
        raise InputError(f"init= starts an archive or a population, and {type(module).__name__} is neither.")
    module.newcomers.arrived = True


def _batches_for_archive(module: ArchiveSearch, source: Source) -> list[Tensor]:
    """Policies are played again, since no label of another task says where one belongs in this one."""
    actor, config, size = module.actor, module.config, module.settings.batch_size
    mlp = actor.mlp
    weights = source.fitted(mlp, module.task, config)
    # Actors and critics were trained on the source's standardised observations, so those come along.
    kinds = (Surrogate, SurrogateGradient, Learner)
    models: dict[str, nn.Module] = {name: part for name, part in module.named_modules() if isinstance(part, kinds)}
    lent = source.lend(models, config) if source.lend({"scaled": module.scaled}, config) else []

    order, ranks = source.order(), config.trainer.ranks
    if any(isinstance(models[name], Surrogate) for name in lent) and source.had_another_task(config):
        # A surrogate soon learns the change, and then finds better uses for an episode than one more old elite.
        each_batch = schedule_length(config, 0).used(size, size * module.task.episode_length, 1, 0)
        order = order[: size * max(1, round(REPLAYED_SHARE / each_batch))] if each_batch else order
    batches = [weights[rows] for rows in order.split(size)]
    # Ranks take equal shares, a compiled rollout has one shape, and an exact label needs a large batch's rounding.
    least = size if module.compiles else ranks * mlp.many * (size >= ranks * mlp.many and not module.task.noisy)
    last = max(least, len(batches[-1]) + -len(batches[-1]) % ranks)
    before_last, batches[-1] = len(order) - len(batches[-1]), _repeated(batches[-1], last)
    if config.budget.used(before_last, 0, len(batches) - 1, 0) >= 1:
        warnings.warn(
            f"The budget ends before all {len(order):,} policies of init are played. The best of each region go first.",
            stacklevel=1,
        )
    if len(order) < size:
        # So few would give the emitters too little to vary, and their models too little to learn from.
        with seeded(config.seed):
            batches.append(actor.on_raw(mlp.initial(size)))
    return batches


@torch.no_grad()
def _start_members(module: Population, source: Source) -> None:
    learner, mlp = module.learner, module.play_greedy.actor.mlp
    weights = source.fitted(mlp, module.task, module.config)
    one_each = len(weights) == module.members and (source.run is None or source.run.header.kind == "members")
    lent = one_each and source.lend({"learner": learner}, module.config)
    weights = weights if one_each else weights[_repeated(source.order(), module.members)]
    if learner.members < module.members:
        weights = _as_skills(mlp, weights)

    # A learner's row may hold more than the policy: PPO's ends with its spreads, and SAC's last layer gives them.
    own, rows = learner.explorer.mlp, learner.weights.detach()
    layers = own.layers(rows[:, : own.parameter_count])
    if own.sizes[-1] > mlp.sizes[-1] and not lent:
        layers[-1][0].zero_()
        layers[-1][1].fill_(SAC_LOG_STD)
    for layer, given in zip(layers, learner.actor.mlp.layers(weights), strict=True):
        for part, values in zip(layer, given, strict=True):
            part[..., : values.shape[-1]] = values
    rescale(own, rows, RAW, (learner.scaled.mean, learner.scaled.std))
    if learner.target_weights is not None:
        learner.target_weights.copy_(rows)
    learner.steps = float(getattr(learner.settings, "random_steps", 0))  # its own episodes teach more


def _as_skills(mlp: StackedMLP, weights: Tensor) -> Tensor:
    """One network that is told a skill. Policies that were such skills stay apart; otherwise all become the first."""
    (weight, bias), *rest = mlp.layers(weights)
    shared = all((part == part[:1]).all() for part in (weight, *(part for layer in rest for part in layer)))
    by_skill = (bias - bias[:1]).transpose(0, 1) * shared  # [1, skills, outputs]
    return StackedMLP.join([(torch.cat([weight[:1], by_skill], dim=1), bias[:1]), *((w[:1], b[:1]) for w, b in rest)])


def _repeated(rows: Tensor, count: int) -> Tensor:
    return rows[torch.arange(count) % len(rows)]
