"""DDM's transformer. Its pseudo-task is to predict what an episode earns, which shows what is worth differing in."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.episodes import Episodes, done_steps, usable_steps
from lit_qd.collection.replay import Transitions
from lit_qd.diversity.encoder import SelfAttention, positional_encoding
from lit_qd.networks.adam import Adam
from lit_qd.networks.moments import RunningMoments, standardised
from lit_qd.networks.stateful import Stateful
from lit_qd.population.features import Features
from lit_qd.settings.population import EncoderSettings
from lit_qd.tasks.base import Task

WARM_UP, WARM_UP_STEPS = 200, 6
"""The first try cannot wait, so its first steps come several an iteration."""
UPDATES_A_STEP, MOST_STEPS = 32, 30
SALIENCE_RATE = 0.03
DOUBT = 0.05
"""A head that explains less than this share of its target's variance has little say."""
KNEE = 0.2
"""From this share of the most useful observation's use, one counts nearly in full."""
LONG_DELAY, LONG_EPISODE = 10, 200


class Sample(NamedTuple):
    """Of a few stored episodes."""

    steps: Transitions  # [episodes, tokens]
    share: Tensor  # [episodes, tokens]: of its episode; 0 after the end
    fitness: Tensor
    length: Tensor
    member: Tensor


def head(width: int) -> nn.Module:
    return nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, 1))


class Reader(Stateful):
    """A token is a step: the observation before it, the one after, and its action.

    One head reads each token alone, and predicts its reward. The other attends to the episode so far, and predicts
    the return. That one also needs what bears on the return only through the dynamics, such as the way to a door.
    """

    saved: ClassVar = ["late", "steps_taken", "updates_seen", "loss"]
    position: Tensor
    salience: Tensor  # [heads, observations]: how much of its loss each head is spared by each

    def __init__(self, task: Task, features: Features, members: int, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings, width, size = settings, settings.width, features.observed + features.size
        self.observe, self.scaled = features.observe, features.scaled.forward
        self.reward_head = nn.Sequential(nn.Linear(size, width), head(width))
        self.embed, self.return_head = nn.Linear(size, width), head(width)
        # Told who played, it has no use for what only gives the member away.
        self.player = nn.Embedding.from_pretrained(torch.zeros(members + 1, width), freeze=False)
        self.layers = nn.ModuleList(SelfAttention(width, settings.heads) for _ in range(settings.layers))
        self.rewards = RunningMoments(1, min_std=1e-12)
        self.register_buffer("position", positional_encoding(settings.tokens, width), persistent=False)
        self.register_buffer("salience", torch.zeros(2, features.observed))
        self.optimiser = Adam(self.parameters(), settings.learning_rate, betas=(0.9, 0.99))
        self.late = task.reward_delay >= LONG_DELAY or bool(task.episode_functions and task.episode_functions[0])
        """Whether rewards come long after the steps that earned them."""
        self.steps_taken, self.updates_seen, self.loss = 0, 0, 0.0

    def note(self, episodes: Episodes) -> None:
        """Follows the scale of the rewards. The first batch shows whether an environment holds them back itself."""
        live, finite = usable_steps(episodes), episodes.fitness.isfinite()
        if not self.steps_taken:
            at_the_end = ((episodes.reward != 0) == done_steps(episodes))[live].all()
            held_back = at_the_end & (episodes.length[finite].float().mean() >= LONG_EPISODE)
            self.late |= bool(distributed.gather(held_back.view(1)).all())
        earned = (episodes.fitness / episodes.length)[finite] if self.late else episodes.reward[live]
        self.rewards.update(earned.unsqueeze(1))

    def steps_due(self, updates: int) -> int:
        """In step with a member's `updates`, so that its share of the time is much the same with any learner."""
        each = UPDATES_A_STEP // 2 if self.late else UPDATES_A_STEP
        earned, self.updates_seen = updates // each - self.updates_seen // each, updates
        return self.settings.steps * min(MOST_STEPS, max(earned, WARM_UP_STEPS * (self.steps_taken < WARM_UP)))

    def tokens(self, steps: Transitions) -> Tensor:
        before, after = (self.scaled(self.observe(state)) for state in (steps.state, steps.next_state))
        return torch.cat([before, after, steps.action], dim=-1)

    def sample(self, replay: EpisodeReplay, episode: Tensor) -> Sample:
        stored, (steps, mask) = replay.stored, replay.strided(episode, self.settings.tokens, jitter=True)
        share = mask / mask.sum(1, keepdim=True)
        return Sample(steps, share, stored.fitness[episode], stored.length[episode], stored.member[episode])

    def reward_loss(self, tokens: Tensor, sample: Sample) -> Tensor:
        reward = self.reward_head(tokens)[..., 0].float()
        if not self.late:
            return (sample.share * (reward - self.rewards(sample.steps.reward)).square()).sum(1).mean()
        # Only the sum is known. The errors of two halves are multiplied, so that the luck of the draw cancels.
        error = sample.share * (reward - self.rewards(sample.fitness / sample.length).unsqueeze(1))
        halves, strided = 4 * error[:, ::2].sum(1) * error[:, 1::2].sum(1), sample.length > 2 * self.settings.tokens
        return error.sum(1).square().lerp(halves, 0.8 * strided).mean()

    def return_loss(self, tokens: Tensor, sample: Sample) -> Tensor:
        x = self.embed(tokens) + self.player(sample.member + 1).unsqueeze(1)
        for attention in self.layers:
            x = attention(x + self.position, None) + x
        rank = standardised((sample.fitness.unsqueeze(1) - sample.fitness).sign().sum(1))
        return (sample.share * (self.return_head(x)[..., 0].float() - rank.unsqueeze(1)).square()).sum(1).mean()

    def learn(self, replay: EpisodeReplay, steps: int) -> None:
        for _ in range(steps):
            sample = self.sample(replay, replay.some(self.settings.episodes))
            tokens = self.tokens(sample.steps)
            self.optimiser.step(loss := self.reward_loss(tokens, sample) + self.return_loss(tokens, sample))
        self.steps_taken, self.loss = self.steps_taken + steps, float(distributed.mean(loss.detach()))

    def worth(self, replay: EpisodeReplay) -> Tensor:
        """`[observations]`: how far each is needed, on the newest episodes, before it has trained on them.

        That is the loss's integrated gradient, from other tokens to the true ones. A useless input's has mean 0.
        """
        sample = self.sample(replay, replay.newest(max(replay.fresh, self.settings.episodes)))
        tokens, by_member = self.tokens(sample.steps), sample.member.argsort(stable=True)
        any_step = tokens.flatten(0, 1)[torch.randperm(tokens.shape[:2].numel(), device=tokens.device)]
        others = torch.stack([any_step.view_as(tokens), tokens[by_member.roll(1)[by_member.argsort()]]])
        between = others.lerp(tokens, torch.rand_like(tokens[:, :1, :1])).requires_grad_()
        (slopes,) = torch.autograd.grad(
            self.reward_loss(between[0], sample) + self.return_loss(between[1], sample), between
        )
        before, after = (slopes * (others - tokens))[..., : 2 * self.salience.shape[1]].sum((1, 2)).chunk(2, dim=-1)
        self.salience.lerp_(distributed.mean(before + after).nan_to_num(0, 0, 0), SALIENCE_RATE)

        useful = self.salience.clamp(min=0)
        of_reward, of_return = useful / (useful.sum(1, keepdim=True) + DOUBT)
        use = of_reward + of_return / 2
        use = use / use.max().clamp(min=1e-3)
        return use / (use + KNEE) + 1e-3 / len(use)

    @torch.no_grad()
    def credit(self, steps: Transitions) -> Tensor:
        """What each step earned of a reward that came later."""
        earned: Tensor = self.reward_head(self.tokens(steps))[..., 0].float()
        return earned * self.rewards.std + self.rewards.mean
