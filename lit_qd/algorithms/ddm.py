"""DDM: "Learning Diverse and Effective Policies with Non-Markovian Rewards", free of any task's units."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.independent import Independent
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.replay import Transitions
from lit_qd.diversity.leads import Leads, imitating
from lit_qd.diversity.matrix import kernel_gain, log_det_slope
from lit_qd.diversity.reader import Reader
from lit_qd.diversity.sampling import heated_probabilities
from lit_qd.learners.base import Bonus
from lit_qd.learners.ranking import wins
from lit_qd.networks.moments import standardised
from lit_qd.runs.policies import Policies
from lit_qd.seeding import seeded
from lit_qd.settings.config import Config
from lit_qd.settings.population import DdmSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

WINDOWS, STEPS = 4, 128
"""An episode's embedding is its mean features in so many parts, read from so many steps at most."""
RECENT, POOL = 8, 48
"""Of each member's episodes: those that make its row, and those that an off-policy learner gets a bonus for."""
EPSILON = 0.03
MEMORY, MEMORY_LENGTH, NOTES = 200, 0.35, 100
"""Earlier rows: how many, the length of their kernel, and how often in a run they are noted."""
AVOIDED = 25
GOOD_LEAD = 0.5
"""A poorer episode is a member's stray, and imitating it leads back to that member's way."""
STEP_WEIGHT, EPISODE_WEIGHT = 1.5, 0.3
"""Off policy: of a step's part in log det S, and of its episode's novelty, each at unit spread."""


class Ddm(Independent):
    Settings = DdmSettings
    saved: ClassVar = ["notes"]
    settings: DdmSettings
    compares_episodes = keeps_episodes = True
    rows: Tensor  # [members, windows, size]: the paper's V, raw, since the features' weights go on changing
    memory: Tensor  # earlier rows, newest first

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        with seeded():
            self.encoder = Reader(self.task, self.features, self.members, self.settings.encoder)
        self.leads, self.notes = Leads(), 0
        self.register_buffer("rows", torch.zeros(self.members, WINDOWS, self.features.size))
        self.register_buffer("memory", torch.zeros(MEMORY, WINDOWS, self.features.size))

    def diversify(self, episodes: Episodes) -> tuple[Bonus | None, Metrics]:
        """Eq. 8: each member maximises (1 - beta) J + beta Div."""
        beta, note = self.schedule(self.settings.beta), self.progress * NOTES >= self.notes
        with seeded():  # so that without a push the learner draws what the control's does
            if self.settings.encoder.steps:
                self.pseudo_task(episodes)
            if note or beta.any():
                self.represent()
        if note:
            self.memory.copy_(torch.cat([self.rows, self.memory])[:MEMORY])
            self.notes += 1
        log_det, slope = log_det_slope(self.embed(self.rows, self.focus), EPSILON)
        metrics = {"beta": float(beta.mean()), "log_det_s": float(log_det), "pseudo_task_loss": self.encoder.loss}
        return self.bonus(slope.float(), beta) if beta.any() else None, metrics

    def pseudo_task(self, episodes: Episodes) -> None:
        """In place of Eq. 6 and 7, the encoder predicts rewards and returns. What it needs for that is embedded."""
        encoder = self.encoder
        encoder.note(episodes)
        if steps := encoder.steps_due(self.learner.updates // self.members):
            if not self.settings.observation_weights:
                self.features.weigh(encoder.worth(self.replay))
            encoder.learn(self.replay, steps)
        self.learner.credit = encoder.credit if encoder.late else None

    def represent(self) -> None:
        """Eq. 3 and 4: a member's row is the mean of its recent episodes, heated toward the good ones."""
        replay = self.replay
        recent = replay.newest(max(replay.fresh, self.members * RECENT))
        chance = heated_probabilities(replay.stored.fitness[recent], replay.owned(recent), self.settings.temperature)
        outlines = self.features.stored_outlines(replay, recent, STEPS, WINDOWS)
        self.rows.copy_(distributed.mean(torch.tensordot(chance.double(), outlines.double(), 1)))

    def embed(self, outlines: Tensor, focus: Tensor | float = 1.0) -> Tensor:
        """Eq. 5: `[..., windows, size]`, raw -> `[..., K]`."""
        embedding: Tensor = (self.features(outlines) * focus).flatten(-2)
        return embedding / WINDOWS**0.5

    @property
    def focus(self) -> Tensor:
        """A determinant takes whichever direction is cheapest, so it sees little but the features that matter most."""
        return (self.features.weights / self.features.weights.max()).square()

    def bonus(self, slope: Tensor, beta: Tensor) -> Bonus:
        """What an episode would add to log det S in a member's row, and to the log det over all earlier rows."""
        pool, features = self.pool(POOL), self.features
        outlines = features.stored_outlines(self.replay, pool, STEPS, WINDOWS)
        earlier = self.embed(self.memory[: self.notes * self.members])
        novelty = kernel_gain(self.embed(outlines), earlier, MEMORY_LENGTH).expand(self.members, -1)
        if self.learner.on_policy:
            apart = slope.double() @ self.embed(outlines, self.focus).double().T
            return Bonus(pool, self.heated(pool, apart, novelty), beta)

        # The slope is linear in an episode's steps, so a critic can be told which of them earned it.
        direction = slope.unflatten(1, (WINDOWS, -1)).mean(1, keepdim=True) * self.focus
        std, mean = torch.std_mean((direction * features(outlines).mean(1)).sum(-1), 1, keepdim=True, correction=0)

        def by_step(steps: Transitions) -> Tensor:
            apart = (direction * features(features.steps(steps.next_state, steps.action))).sum(-1)
            return torch.where(std > 1e-9, STEP_WEIGHT * (apart - mean) / std, 0.0)

        return Bonus(pool, EPISODE_WEIGHT * standardised(novelty), beta, by_step)

    def heated(self, pool: Tensor, apart: Tensor, novelty: Tensor) -> Tensor:
        """`[members, pool]`. Of a member's own episodes, the one that is best and most different gets nearly all."""
        own, returns = self.replay.owned(pool), self.replay.stored.fitness[pool]
        rank = wins(returns, own)
        diversity = standardised(0.5 * standardised(apart, own) + standardised(novelty, own), own)
        worth = standardised(diversity + standardised(rank, own), own)
        return standardised((2 * worth / self.settings.temperature).masked_fill(~own, -torch.inf).softmax(1), own)

    def begin_tries(self, who: Tensor) -> None:
        """Eq. 8 over the stored episodes: each begins by imitating those with the most return and diversity."""
        if not self.settings.beta or self.restarts is None:
            return
        replay, learner, shelved = self.replay, self.learner, self.shelf.outlines
        held = torch.cat([shelved[:: 1 + len(shelved) // AVOIDED].to(self.device), self.paths[~who]])
        quality, weights = self.restarts.standing.quality(replay.stored.fitness), learner.weights.detach().clone()
        members = who.nonzero()[:, 0].tolist()
        for member, lead in zip(
            members, self.leads.find(len(members), replay, self.features, held, quality), strict=True
        ):
            if lead.quality < GOOD_LEAD:
                continue
            weights[member] = imitating(learner, weights[member, None], replay, lead)[0]
            replay.stored.member[lead.episodes] = member
            self.restarts.ease(member, lead.quality)  # a push would only drive it off a good lead
        learner.adopt(weights)

    def episode_scores(self, played: Episodes) -> dict[str, Tensor]:
        return {"embeddings": distributed.gather(self.features.outlines(played, WINDOWS), dim=1)}

    def policies(self) -> Policies:
        policies = super().policies()
        policies.extras["observation_weights"] = self.features.weights[: self.features.observed].cpu()
        if (outlines := policies.extras.get("embeddings")) is not None:
            embeddings = self.embed(outlines.to(self.device)).cpu()
            centred = embeddings - embeddings.mean((0, 1))
            policies.extras["embeddings"] = centred @ torch.linalg.svd(centred.flatten(0, 1), False).Vh[:2].T
        return policies
