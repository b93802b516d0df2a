"""DDM: "Learning Diverse and Effective Policies with Non-Markovian Rewards"."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.independent import Independent
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes, usable_steps
from lit_qd.diversity.encoder import TrajectoryEncoder
from lit_qd.diversity.matrix import Diversity, kernel_gain, objective
from lit_qd.diversity.restarts import Restarts
from lit_qd.diversity.sampling import heated_sample
from lit_qd.errors import InputError
from lit_qd.learners.base import Bonus
from lit_qd.networks.state import ObservationScaler, RunningMoments, standardised
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.settings.population import DdmSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics


class Ddm(Independent):
    saved: ClassVar = ["best", "remembered"]
    settings: DdmSettings
    emphasis: Tensor  # [observation_size]
    beta: Tensor  # [members]
    rows: Tensor  # [members, full_size]: the paper's V, before its reduction to K axes
    embeddings: Tensor  # [members, episodes, full_size]: the episodes that the rows came from
    memory: Tensor  # earlier rows
    probe: Tensor  # [members, episodes, time, observation_size]: what the pathwise route acts on
    probe_mask: Tensor

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        settings, task, members = self.settings, self.task, self.members
        self.scaled = ObservationScaler(task.observations)
        self.register_buffer("emphasis", _emphasis(settings.observation_weights, task.observation_size))
        token_size = task.observation_size + task.actions.size
        self.encoder = TrajectoryEncoder(token_size, members, settings.encoder, settings.embedding_size)
        self.diversity = Diversity(settings.epsilon, settings.repair, settings.objective)
        self.restarts = Restarts(self.learner.weights, settings.min_separation) if settings.restart_period else None
        self.returns = RunningMoments(1)
        self.best, self.remembered = -torch.inf, 0

        size, episodes = self.encoder.full_size, settings.encoder.episodes
        self.register_buffer("beta", torch.zeros(members))
        self.register_buffer("rows", torch.zeros(members, size))
        self.register_buffer("embeddings", torch.zeros(members, episodes, size))
        self.register_buffer("memory", torch.zeros(settings.memory_size, size))
        if settings.gradient == "pathwise":
            shape = (members, 1 if settings.row == "random" else episodes, settings.encoder.tokens)
            self.register_buffer("probe", torch.zeros(*shape, task.observation_size), persistent=False)
            self.register_buffer("probe_mask", torch.ones(shape, dtype=torch.bool), persistent=False)
            self.learner.regulariser = self.pathwise_loss

    def propose(self) -> Plan:
        settings, iteration, weights = self.settings, self.counters.iteration, self.learner.weights.detach()
        if self.restarts is not None and settings.restart_period and iteration:
            if self.progress >= settings.restart_until:
                self.learner.adopt(self.restarts.finish(weights))
            elif iteration % settings.restart_period == 0:
                self.learner.adopt(self.restarts.restart(weights, self.scores["path"], self.shared_random))
        return super().propose()

    def guide(self, episodes: Episodes) -> tuple[Bonus | None, Metrics]:
        self.note(episodes)
        metrics = self.represent()
        self.beta.copy_(self.scheduled_beta(episodes))
        bonus = self.score_function_bonus() if self.settings.gradient == "score" else None
        return bonus, metrics | self.diversity.metrics(self.encoder.reduce(self.rows)) | {
            "beta": float(self.beta.mean())
        }

    def note(self, episodes: Episodes) -> None:
        live = usable_steps(episodes)
        if self.settings.observation_weights is None:
            self.scaled.update(self.task.observe(episodes.state[:, :, :-1][live]))
        returns = distributed.gather(episodes.fitness)
        self.returns.update(episodes.fitness[live[..., 0]].unsqueeze(1))
        self.best = max(self.best, float(returns.nan_to_num(-torch.inf).max()))

    def tokens(self, observation: Tensor, action: Tensor) -> Tensor:
        return torch.cat([self.emphasis * self.scaled(observation), action], dim=-1)

    def embed(self, episode: Tensor) -> Tensor:
        """Stored episodes `[...]` -> `[..., full_size]`."""
        steps, mask = self.replay.strided(episode, self.settings.encoder.tokens)
        anchor = self.tokens(*self.replay.stored.mean_step[episode].tensor_split([self.task.observation_size], dim=-1))
        return self.encoder(self.tokens(self.task.observe(steps.state), steps.action), mask, anchor)

    def represent(self) -> Metrics:
        """Section 3.2: trains the encoder on the pseudo-task, and takes each member's row from it."""
        settings, replay = self.settings, self.replay
        # Older episodes came from policies that the members no longer are.
        recent = replay.newest(max(replay.fresh, self.members * settings.encoder.episodes))
        returns, own = replay.stored.fitness[recent], replay.owned(recent)
        for _ in range(max(1, settings.encoder.steps)):
            draw = heated_sample(
                returns, own, settings.encoder.episodes, settings.temperature, settings.standardise_returns
            )
            embedding = self.embed(recent[draw])
            loss, accuracy = self.encoder.pseudo_task(embedding)
            if settings.encoder.steps:
                self.encoder.optimiser.step(loss)

        self.embeddings.copy_(distributed.gather(embedding.detach())[: self.members])
        self.encoder.track_axes(embedding.detach().flatten(0, 1))
        rows = self.embeddings[:, 0] if settings.row == "random" else distributed.mean(embedding.detach().mean(1))
        self.rows.lerp_(rows, settings.row_rate if self.counters.iteration else 1.0)
        if settings.memory_weight and self.counters.iteration % settings.memory_every == 0:
            self.memory.copy_(torch.cat([self.rows, self.memory])[: settings.memory_size])
            self.remembered = min(self.remembered + self.members, settings.memory_size)
        if settings.gradient == "pathwise":
            steps, mask = replay.strided(recent[draw[:, : self.probe.shape[1]]], settings.encoder.tokens)
            self.probe.copy_(self.task.observe(steps.state))
            self.probe_mask.copy_(mask)
        return {
            "pseudo_task_loss": float(distributed.mean(loss.detach())),
            "pseudo_task_accuracy": float(distributed.mean(accuracy)),
            "sampled_return_mean": float(distributed.mean(returns[draw].mean())),
        }

    def near_best(self, returns: Tensor) -> Tensor:
        return returns >= self.best - self.settings.near_best * (self.best - self.returns.mean)

    def scheduled_beta(self, episodes: Episodes) -> Tensor:
        settings, beta = self.settings, self.settings.beta
        if settings.beta_period:
            beta *= 1 - self.counters.iteration % settings.beta_period / settings.beta_period
        if settings.beta_until is not None and self.progress >= settings.beta_until:
            beta = 0.0
        good = self.near_best(distributed.gather(episodes.fitness, dim=1)).any(1)
        betas = beta * ~(good & settings.spare_best)
        if self.restarts is None:
            return betas
        self.restarts.note(good)
        return self.restarts.beta_share * betas

    @torch.no_grad()
    def score_function_bonus(self) -> Bonus:
        """Pays each episode the diversity that the population would have if a member played like that."""
        settings, pool = self.settings, self.pool()
        rows, embedding = self.encoder.reduce(self.rows), self.encoder.reduce(self.embed(pool))
        score = self.diversity.with_each if settings.score == "exact" else self.diversity.slope_toward
        value = score(rows, embedding)  # [members, pool]
        if settings.memory_weight:
            earlier = self.encoder.reduce(self.memory[: self.remembered])
            value = value + settings.memory_weight * kernel_gain(embedding, earlier, settings.memory_length)
        if settings.bonus == "standardised":
            return Bonus(pool, standardised(value) * self.length_share(pool), self.beta)

        # A cost on the good episodes alone: a gain would pay for living long, and a cost on all for dying.
        returns = self.replay.stored.fitness[pool]
        good = self.near_best(returns)
        beaten_by = ((value.unsqueeze(1) > value.unsqueeze(2) + 1e-6) & good).sum(-1) / good.sum().clamp(min=1)
        cost = beaten_by * good * (self.best - returns.min())
        return Bonus(pool, -cost / self.learner.bonus_unit(returns), self.beta)

    def length_share(self, pool: Tensor) -> Tensor | float:
        """Off policy, a bonus is paid step by step. Paid whole in a few steps, it would make an early fall the best."""
        length = self.replay.stored.length[pool].float()
        return 1.0 if self.learner.on_policy else (length / length.mean()).clamp(max=1)

    def pool(self) -> Tensor:
        """The episodes to learn from now. Off policy, a quarter are near the best return, which may be rare."""
        replay, size = self.replay, self.settings.pool
        if self.learner.on_policy:
            return replay.newest(replay.fresh)
        returns = replay.stored.fitness
        if len(returns) <= size:
            return replay.newest(size)
        good = torch.multinomial(self.near_best(returns) + 1e-12, max(1, size // 4), replacement=True)
        return torch.cat([good, torch.randint(len(returns), (size - len(good),), device=self.device)])

    def pathwise_loss(self, loss: Tensor, observation: Tensor) -> Tensor:
        """Eq. 8 as a loss: the sampled episodes' states, with the actions that the members would take now."""
        action = self.learner.act(self.probe.flatten(1, 2)).unflatten(1, self.probe.shape[1:3])
        rows = self.encoder.reduce(self.encoder(self.tokens(self.probe, action), self.probe_mask).mean(1))
        # Each member moves only its own row, so its beta weighs only its own share of the gradient.
        own = self.diversity.with_each(rows.detach().nan_to_num(0), rows).diagonal()
        return -objective(-loss, own.float(), self.beta).sum()

    def policies(self) -> Policies:
        policies = super().policies()
        policies.extras["embeddings"] = self.encoder.reduce(self.embeddings)
        return policies


def _emphasis(weights: float | dict[int, float] | None, size: int) -> Tensor:
    if not isinstance(weights, dict):
        return torch.full((size,), weights or 1.0)
    if max(weights, default=0) >= size:
        raise InputError(
            f"algorithm.observation_weights names index {max(weights)}, but there are {size} observations."
        )
    return torch.tensor([weights.get(index, 0.0) for index in range(size)])
