"""Children of an actor that learns, by gradients through the surrogate, to reach any descriptor asked of it."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.accelerate import Graphed
from lit_qd.collection.rollout import Step
from lit_qd.networks.adam import Adam
from lit_qd.networks.stacked import StackedMLP
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.settings.qd import CriticSettings, GoalActorSettings

STATISTICS_ROWS = 20_000
RECENT_ROWS = 100_000
START_EVERY = 8
MOST_GAIN = 3.0
NEAR_ELITES = 0.1
"""The spread of a target round an elite, as a share of each axis."""
ACTION_NOISE = 0.1
SATURATION_COST = 0.01
WEIGHT_NOISE = 0.003
TRACE = 0.95
TARGET_RATE = 0.1
INSISTENCE = {"final": 10.0, "mean": 30.0}
"""The most that a target can count against the task's reward. The least is 1."""


class Value(nn.Module):
    """Each actor's return from a state on, for a given request, as a mean reward a step."""

    target_weights: Tensor

    def __init__(self, actors: int, inputs: int, settings: CriticSettings) -> None:
        super().__init__()
        self.mlp = StackedMLP((inputs, *settings.hidden, 1), "tanh")
        self.weights = nn.Parameter(self.mlp.initial(actors, last_gain=0.1))
        self.register_buffer("target_weights", self.weights.detach().clone())
        self.optimiser = Adam([self.weights], settings.learning_rate, max_norm=1.0)

    def forward(self, inputs: Tensor, weights: Tensor | None = None) -> Tensor:
        """`[time, rows, inputs]` -> `[time, rows]`, by the slowly moving copy unless given other weights."""
        weights = self.target_weights.clone() if weights is None else weights
        by_actor = inputs.transpose(0, 1).reshape(len(weights), -1, inputs.shape[-1])
        return self.mlp(weights, by_actor).view(-1, len(inputs)).T

    def fit(self, inputs: Tensor, targets: Tensor, live: Tensor) -> None:
        loss = ((self(inputs, self.weights) - targets).square() * live).mean()
        self.optimiser.descend(_finite(torch.autograd.grad(loss, self.weights)[0]))
        self.target_weights.lerp_(self.weights.detach(), TARGET_RATE)


class SurrogateGradient(Emitter):
    """An actor has the policies' shape, but for its request: a target descriptor, and how much that counts.

    Fixing the request folds it into the first bias, which leaves an ordinary genotype. There are several actors,
    since one can settle on a poor gait for good. Each takes an equal block of a batch's rows.
    """

    name = "gradient"
    splits_work = True
    settings: GoalActorSettings
    gain: Tensor  # [observation_size]: brings the scaled observations nearer to unit spread
    scales: Tensor  # the reward's spread, and a step's mean move in the descriptor; 0 until they are measured

    def __init__(self, search: Search, settings: GoalActorSettings, critic: CriticSettings) -> None:
        super().__init__(search, settings)
        assert search.replay is not None
        self.replay = search.replay
        observation_size, *rest = search.actor.mlp.sizes
        self.mlp = replace(search.actor.mlp, sizes=(observation_size + len(self.archive.cells.bounds) + 1, *rest))
        self.weights = nn.Parameter(self.mlp.initial(settings.count, gain=3**-0.5))
        self.optimiser = Adam([self.weights], settings.learning_rate, max_norm=1.0, betas=(0.7, 0.95))
        valued = search.task.descriptor_reduce == "mean" if settings.critic is None else settings.critic
        self.critic = Value(settings.count, self.mlp.sizes[0], critic) if valued and critic.steps else None
        self.register_buffer("gain", torch.ones(observation_size))
        self.register_buffer("scales", torch.zeros(2))
        self._graphed_update = Graphed(self._update, collective=True)

    def requests(self, count: int) -> Tensor:
        """`[count, descriptor_size + 1]` in [0, 1]. Half the targets lie near elites, and half anywhere."""
        archive = self.archive
        near = archive.cells.unit(archive.descriptor[archive.sample_cells(count)]).float()
        near = (near + NEAR_ELITES * torch.randn_like(near)).clamp(0, 1)
        target = torch.where(torch.rand_like(near[:, :1]) < 0.5, near, torch.rand_like(near))
        return torch.cat([target, torch.rand_like(near[:, :1])], dim=1)

    def ask(self, count: int) -> Tensor:
        actor = torch.randint(len(self.weights), (count,), device=self.weights.device)
        (weight, bias), *rest = self.mlp.with_last_inputs(self.weights[actor], _centred(self.requests(count)))
        children = StackedMLP.join([(weight * self.gain.unsqueeze(-1), bias), *rest])
        return children.add_(torch.randn_like(children), alpha=WEIGHT_NOISE)

    @torch.enable_grad()
    def fit(self, step: Step, starts: Tensor, effort: float = 1.0) -> dict[str, float]:
        """Takes `effort` of its steps through the model `step`, from replayed states and from `starts`."""
        settings = self.settings
        self._measure_scales()
        steps, rows = max(1, round(effort * settings.steps)), settings.count * distributed.each(settings.batch_size)
        states = self.replay.sample(steps, rows, newest=RECENT_ROWS).state.clone()
        states[:, ::START_EVERY] = starts[
            torch.randint(len(starts), states[:, ::START_EVERY].shape[:2]).to(starts.device)
        ]
        losses = states.new_empty(steps)
        for index, state in enumerate(states):
            losses[index] = self._graphed_update(state, self.requests(len(state)), step)
        return {"actor_loss": float(distributed.mean(losses.nanmean())), "actor_steps": steps}

    def _update(self, state: Tensor, request: Tensor, step: Step) -> Tensor:
        loss = self.loss(step, state, request)
        self.optimiser.descend(_finite(torch.autograd.grad(loss, self.weights)[0]))
        return loss.detach()

    def loss(self, step: Step, state: Tensor, request: Tensor) -> Tensor:
        """Plays a few steps from each state, and trains the critic on them. Tensors are `[time, rows, ...]`."""
        task, discount = self.search.task, self.settings.discount
        states, inputs, outputs = self._play(step, state, _centred(request))
        alive = (~task.terminated(states[1:])).cumprod(0)
        was_alive = torch.cat([torch.ones_like(alive[:1]), alive[:-1]])

        target, insistence = request[:, :-1], INSISTENCE[task.descriptor_reduce] ** request[:, -1]
        reward = task.reward(states[:-1], self.mlp.bounded(outputs), states[1:]) / self.scales[0]
        place = self._unit(states)
        if task.descriptor_reduce == "final":
            distance = ((place - target).square().sum(-1) + 1e-6).sqrt()
            reward = (reward - insistence * distance.diff(dim=0) / self.scales[1]) / (1 + insistence)
            miss: Tensor | float = 0.0
        else:
            miss = insistence * (place[1:].mean(0) - target).square().sum(-1)

        if self.critic is None:
            gain = (reward * was_alive).mean(0)
        else:
            returns = _lambda_returns(reward, self.critic(inputs[1:]) / (1 - discount), discount * alive)
            self.critic.fit(inputs[:-1].detach(), (1 - discount) * returns.detach(), was_alive)
            gain = (returns * was_alive).mean(0) * 2 / len(reward)
        return len(self.weights) * ((miss - gain).mean() + SATURATION_COST * outputs.square().mean())

    def _play(self, step: Step, state: Tensor, request: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The states, the actor's inputs in them, and its outputs before the tanh."""
        layers = self.mlp.layers(self.weights)
        states, inputs, outputs = [state], [torch.cat([self._seen(state), request], dim=-1)], []
        for _ in range(self.settings.rollout_steps):
            outputs.append(self.mlp.forward(layers, inputs[-1].unflatten(0, (len(self.weights), -1))).flatten(0, 1))
            states.append(
                step(states[-1], self.mlp.bounded(outputs[-1] + ACTION_NOISE * torch.randn_like(outputs[-1])))
            )
            inputs.append(torch.cat([self._seen(states[-1]), request], dim=-1))
        return torch.stack(states), torch.stack(inputs), torch.stack(outputs)

    def _seen(self, state: Tensor) -> Tensor:
        assert self.search.actor.scaled is not None
        return self.gain * self.search.actor.scaled(self.search.task.observe(state))

    def _unit(self, state: Tensor) -> Tensor:
        """The descriptor's inputs as shares of its bounds, not clipped, so that a gradient leads back inside."""
        low, high = self.archive.cells.low.float(), self.archive.cells.high.float()
        return (self.search.task.describe(state) - low) / (high - low)

    def _measure_scales(self) -> None:
        steps, first = self.replay.sample(STATISTICS_ROWS), not self.scales.any()
        move = (self._unit(steps.next_state) - self._unit(steps.state)).norm(dim=-1).nanmean()
        scales = distributed.mean(torch.stack([steps.reward.std(), move]))
        self.scales.copy_(scales.where(scales > 0, 1.0))
        if first:
            spread = distributed.mean(self._seen(steps.state).std(0))
            self.gain.copy_((1 / spread).clamp(max=MOST_GAIN).where(spread > 0, 1.0))


def _centred(request: Tensor) -> Tensor:
    return 4 * request - 2


def _lambda_returns(reward: Tensor, next_value: Tensor, discount: Tensor) -> Tensor:
    """`[time, rows]` each."""
    returns = [next_value[-1]]
    for now, value, carried in zip(*(each.unbind()[::-1] for each in (reward, next_value, discount)), strict=True):
        returns.append(now + carried * torch.lerp(value, returns[-1], TRACE))
    return torch.stack(returns[:0:-1])


def _finite(gradient: Tensor) -> list[Tensor]:
    """A rollout that the surrogate blew up teaches nothing."""
    return [gradient.where(gradient.norm(dim=1, keepdim=True).isfinite(), 0.0)]
