"""An ensemble that learns a task's transition function from real steps."""

import math

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.accelerate import Graphed
from lit_qd.collection.replay import Replay, Transitions
from lit_qd.collection.samplers import FOLDS
from lit_qd.networks.adam import Adam
from lit_qd.networks.moments import Standardiser
from lit_qd.networks.stacked import StackedMLP
from lit_qd.qd.walls import Walls
from lit_qd.settings.qd import SurrogateSettings
from lit_qd.tasks.base import Task
from lit_qd.tasks.frames import WorldFrame

LOG_STD_RANGE = (-4.0, 1.0)
OCTAVES = 4
CHECK_EVERY = 50
STATISTICS_ROWS = 20_000
VALIDATION_ROWS = 2048


class Surrogate(nn.Module):
    """Predicts the standardised change of state, and the readouts, from the standardised state and action."""

    scales: Tensor  # [descriptor_size, 2 * octaves]: of the waves over the descriptor's inputs
    phases: Tensor  # [2 * octaves]: sines, then cosines
    limits: Tensor  # [2, state_size]: 0 and 1 for a flag, such as a foot's contact, and otherwise none

    def __init__(self, task: Task, settings: SurrogateSettings) -> None:
        super().__init__()
        self.settings = settings
        self.describe, self.constrain, self.completed = task.describe, task.constrain, task.completed
        self.state_size = task.state_size
        self.frame = (settings.body_frame and task.body_frame()) or WorldFrame(task.state_size, task.readouts)
        self.walls = Walls.of(task) if settings.walls else None

        # Octave k fits 2^k waves across the descriptor's box.
        octaves = (
            OCTAVES * (task.descriptor_reduce == "final") if settings.frequencies is None else settings.frequencies
        )
        spans = torch.tensor([high - low for low, high in task.descriptor_bounds or ()])
        scales = 2 * math.pi * 2.0 ** torch.arange(octaves) / spans.unsqueeze(1)
        self.register_buffer("scales", scales.repeat(1, 2), persistent=False)
        phases = torch.tensor([0, math.pi / 2]).repeat_interleave(octaves)
        self.register_buffer("phases", phases, persistent=False)

        self.register_buffer("limits", torch.tensor([[-torch.inf], [torch.inf]]).repeat(1, task.state_size))
        inputs = len(self.frame.inputs(torch.ones(task.state_size))) + task.actions.size
        outputs = task.state_size * (2 if settings.loss == "nll" else 1)
        self.input_moments = Standardiser(inputs)
        self.target_moments = Standardiser(task.state_size)
        self.mlp = StackedMLP((inputs + self.scales.numel(), *settings.hidden, outputs))
        self.weights = nn.Parameter(self.mlp.initial(settings.members))
        self.optimiser = Adam([self.weights], settings.learning_rate)
        self._graphed_update = Graphed(self._update, collective=True)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        """The next state, `[rows, state_size]`. Member m takes the m-th equal block of rows, and only that."""
        rows, members = len(state), self.settings.members
        features = self._features(state, action)
        if rows % members:
            features = nn.functional.pad(features, (0, 0, 0, -rows % members))
        output = self.mlp(self.weights.detach(), features.unflatten(0, (members, -1))).flatten(0, 1)
        change = self.target_moments.restore(output[:rows, : self.state_size])
        next_state = self.constrain(self.frame.moved(state, change).clamp(self.limits[0], self.limits[1]))
        return self.completed(state, action, next_state if self.walls is None else self.walls(state, next_state))

    @torch.enable_grad()
    def fit(self, replay: Replay) -> dict[str, float]:
        """Trains on from the present weights, with a fresh 90/10 split and fresh statistics."""
        settings, fold = self.settings, int(torch.randint(FOLDS, ()))

        def draw(rows: int, validation: bool = False) -> Transitions:
            return replay.sample_split((settings.members, rows), fold, validation)

        self._restandardise(replay.sample(STATISTICS_ROWS))
        validation = self._examples(draw(VALIDATION_ROWS, validation=True))
        best, stale, step, before = math.inf, 0, 0, self.weights.detach().clone()
        while step < settings.max_steps and stale != settings.patience:
            steps = min(CHECK_EVERY, settings.max_steps - step)
            self.optimiser.scale_rate(1 - step / settings.max_steps if settings.decay else 1)
            features, targets = self._examples(self._jolted(draw(steps * distributed.each(settings.batch_size))))
            for batch in zip(features.chunk(steps, 1), targets.chunk(steps, 1), strict=True):
                self._graphed_update(*batch)
            step += steps
            if settings.patience:
                loss = self._validate(*validation)
                gained = best == math.inf or best - loss > 0.01 * abs(best)
                best, stale = (loss, 0) if gained else (best, stale + 1)
        if not self.weights.isfinite().all():
            self.weights.detach().copy_(before)
            self.optimiser.forget()
        return {"surrogate_loss": self._validate(*validation), "surrogate_steps": step}

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        """`[members, rows, ...]` each -> the mean loss."""
        output = self.mlp(self.weights, features)
        if self.settings.loss != "nll":
            return (nn.functional.l1_loss if self.settings.loss == "l1" else nn.functional.mse_loss)(output, targets)
        mean, log_std = output.chunk(2, dim=-1)
        low, high = LOG_STD_RANGE
        log_std = low + nn.functional.softplus(high - nn.functional.softplus(high - log_std) - low)
        return (0.5 * ((targets - mean) * (-log_std).exp()).square() + log_std).mean()

    def _update(self, features: Tensor, targets: Tensor) -> None:
        self.optimiser.step(self.loss(features, targets))

    @torch.no_grad()
    def _validate(self, features: Tensor, targets: Tensor) -> float:
        return float(distributed.mean(self.loss(features, targets)))

    def _restandardise(self, steps: Transitions) -> None:
        self.input_moments.refit(torch.cat([self.frame.inputs(steps.state), steps.action], dim=-1))
        self.target_moments.refit(self.frame.change(steps.state, steps.next_state))
        seen = distributed.total(torch.stack([(steps.next_state == value).double().mean(0) for value in (0, 1)]))
        is_flag = (seen > 0).all(0) & (seen.sum(0) > distributed.world_size() - 1e-9)
        self.limits.copy_(torch.stack([torch.where(is_flag, 0, -torch.inf), torch.where(is_flag, 1, torch.inf)]))

    def _jolted(self, steps: Transitions) -> Transitions:
        if not self.settings.state_noise:
            return steps
        spread = self.settings.state_noise * self.target_moments.std * self.target_moments.varies
        return steps._replace(state=self.frame.moved(steps.state, spread * torch.randn_like(steps.state)))

    def _examples(self, steps: Transitions) -> tuple[Tensor, Tensor]:
        targets = self.target_moments(self.frame.change(steps.state, steps.next_state))
        return self._features(steps.state, steps.action), targets

    def _features(self, state: Tensor, action: Tensor) -> Tensor:
        features = self.input_moments(torch.cat([self.frame.inputs(state), action], dim=-1))
        if not self.scales.numel():
            return features
        # They mark where walls are. Their own slopes are too steep to follow.
        waves = (self.describe(state.detach()).unsqueeze(-1) * self.scales + self.phases).sin()
        return torch.cat([features, waves.flatten(-2)], dim=-1)
