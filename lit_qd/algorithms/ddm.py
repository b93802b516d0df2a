"""DDM: "Learning Diverse and Effective Policies with Non-Markovian Rewards", Eq. 3 to 8."""

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.independent import Independent
from lit_qd.collection.episodes import Episodes
from lit_qd.diversity.encoder import TrajectoryEncoder
from lit_qd.diversity.matrix import Diversity
from lit_qd.diversity.pathwise import PathwiseLoss
from lit_qd.diversity.sampling import heated_sample
from lit_qd.diversity.tokens import Tokens
from lit_qd.learners.base import Bonus
from lit_qd.population.bonus import pool_with_the_best, ranked_best_bonus, standardised_bonus
from lit_qd.population.memory import NoveltyMemory
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.settings.population import DdmSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics


class Ddm(Independent):
    Settings = DdmSettings
    settings: DdmSettings
    embeds_episodes = True
    rows: Tensor  # [members, full_size]: the paper's V, before its reduction to K axes
    embeddings: Tensor  # [members, episodes, full_size]: the episodes that the rows came from

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        settings, members, encoder = self.settings, self.members, self.settings.encoder
        self.tokens = Tokens(self.task, settings.observation_weights, encoder.tokens)
        self.encoder = TrajectoryEncoder(self.tokens.size, members, encoder, settings.embedding_size)
        self.diversity = Diversity(settings.epsilon, settings.repair, settings.objective)
        self.memory = NoveltyMemory(self.encoder.full_size, settings)
        self.register_buffer("rows", torch.zeros(members, self.encoder.full_size))
        self.register_buffer("embeddings", torch.zeros(members, encoder.episodes, self.encoder.full_size))
        self.row_episodes = 1 if settings.row == "random" else encoder.episodes
        if settings.gradient == "pathwise":
            shape = (members, self.row_episodes, encoder.tokens, self.task.observation_size)
            self.pathwise = PathwiseLoss(shape, self.learner.act_on_raw, self.rows_of, self.diversity)
            self.learner.regulariser = self.pathwise.forward

    def diversify(self, episodes: Episodes) -> tuple[Bonus | None, Metrics]:
        """Eq. 8: each member maximises (1 - beta) J + beta Div."""
        self.tokens.update(episodes)
        sampled, metrics = self.represent()
        beta = self.schedule(self.settings.beta)
        metrics |= self.diversity.metrics(self.encoder.reduce(self.rows)) | {"beta": float(beta.mean())}
        if self.settings.gradient == "score":
            return self.bonus(beta), metrics
        steps, mask = self.replay.strided(sampled[:, : self.row_episodes], self.tokens.length)
        self.pathwise.aim(self.task.observe(steps.state), mask, beta)
        return None, metrics

    def represent(self) -> tuple[Tensor, Metrics]:
        """Trains the encoder on the pseudo-task, and takes each member's row from it. Gives the episodes sampled."""
        settings, replay, count = self.settings, self.replay, self.settings.encoder.episodes
        recent = replay.newest(max(replay.fresh, self.members * count))  # older ones came from other policies
        returns, own = replay.stored.fitness[recent], replay.owned(recent)
        for _ in range(max(1, settings.encoder.steps)):
            draw = heated_sample(returns, own, count, settings.temperature, settings.standardise_returns)  # Eq. 3, 4
            embedding = self.encoder(*self.tokens.of(replay, recent[draw]))  # Eq. 5
            loss, accuracy = self.encoder.pseudo_task(embedding)  # Eq. 6, 7
            if settings.encoder.steps:
                self.encoder.optimiser.step(loss)

        self.embeddings.copy_(distributed.gather(embedding.detach())[: self.members])
        self.encoder.track_axes(embedding.detach().flatten(0, 1))
        rows = self.embeddings[:, 0] if settings.row == "random" else distributed.mean(embedding.detach().mean(1))
        self.rows.lerp_(rows, settings.row_rate if self.counters.iteration else 1.0)
        self.memory.remember(self.rows, self.counters.iteration)
        logged = {
            "pseudo_task_loss": loss,
            "pseudo_task_accuracy": accuracy,
            "sampled_return_mean": returns[draw].mean(),
        }
        return recent[draw], {name: float(distributed.mean(value.detach())) for name, value in logged.items()}

    @torch.no_grad()
    def bonus(self, beta: Tensor) -> Bonus:
        """Pays each episode the diversity that the population would have if a member played like that."""
        settings, stored, reduce, on_policy = (
            self.settings,
            self.replay.stored,
            self.encoder.reduce,
            self.learner.on_policy,
        )
        pool = self.pool() if on_policy else pool_with_the_best(self.replay, self.standing, settings.pool)
        embedding = reduce(self.encoder(*self.tokens.of(self.replay, pool)))
        div_with = self.diversity.with_each if settings.score == "exact" else self.diversity.slope_toward
        worth = div_with(reduce(self.rows), embedding)  # [members, pool]
        if settings.memory_weight:
            worth = worth + settings.memory_weight * self.memory.gain(embedding, reduce)
        if settings.bonus == "ranked_best":
            return Bonus(pool, ranked_best_bonus(worth, stored.fitness[pool], self.standing), beta)
        return Bonus(pool, standardised_bonus(worth, stored.length[pool], on_policy), beta)

    def rows_of(self, observation: Tensor, action: Tensor, mask: Tensor) -> Tensor:
        return self.encoder.reduce(self.encoder(self.tokens(observation, action), mask).mean(1))

    def policies(self) -> Policies:
        policies = super().policies()
        policies.extras["embeddings"] = self.encoder.reduce(self.embeddings)
        return policies
