"""A user's batched TorchRL environment as a task."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from gymnasium.vector import AutoresetMode
from tensordict import TensorDictBase
from torch import Tensor
from torchrl.envs import EnvBase, GymWrapper, VecGymEnvTransform
from torchrl.envs.batched_envs import BatchedEnvBase

from lit_qd.errors import InputError, RunError
from lit_qd.networks.actor import in_env_terms
from lit_qd.seeding import BUILD_SEED, draw_seed, seeded
from lit_qd.settings.base import import_object
from lit_qd.settings.tasks import TorchRLSettings
from lit_qd.tasks.adapters.adapter import Adapter
from lit_qd.tasks.adapters.descriptors import descriptor_error, noted_error, way_name
from lit_qd.tasks.adapters.flatten import outside_error, reward_error, shape_error
from lit_qd.tasks.adapters.guards import close_env, running
from lit_qd.tasks.adapters.torchrl_specs import actions_in, key_of, observed
from lit_qd.tasks.probe import equal, probe_actions
from lit_qd.tasks.streams import Stream, global_streams, streams_in, unmoved

INSPECTED_COUNT = 2
RESTART_TEST_STEPS = 1000


class Batch(NamedTuple):
    """Holds an environment so that it is no submodule: it stays on its own device, and out of checkpoints."""

    env: EnvBase
    streams: list[Stream]


class TorchRLTask(Adapter):
    """A TorchRL environment has a fixed batch size, so there is one for each count asked for.

    States and actions are on the environment's own device.
    """

    probed_steps = 400  # A step through tensordicts costs several times a plain one.

    def __init__(self, settings: TorchRLSettings) -> None:
        self.settings = settings
        self.batch = self._make(INSPECTED_COUNT)
        env = self.batch.env
        try:
            self.leaves, actions = observed(env, settings.observation_keys), actions_in(env)
            self.actions, self.restarts_rows = actions, False
            with running(settings.factory):
                self.data = _reset_all(env)
                self.env_device = self.data[next(iter(self.leaves))].device
                self.scaling = [torch.from_numpy(values).to(self.env_device) for values in actions.scaling()]
                self._check_shapes(self.data)
                step = self._step(torch.zeros(INSPECTED_COUNT, actions.size, device=self.env_device))
                self._check_shapes(step)
                self.reward_key, *more = env.reward_keys or ["reward"]
                if more or step[self.reward_key].numel() != INSPECTED_COUNT:
                    shape = tuple(step[self.reward_key].shape[1:])
                    raise reward_error(f"in {env.reward_keys}" if more else f"of shape {shape}")
            try:
                inputs = self._inputs(step).shape[1]
            except Exception as error:
                raise descriptor_error(error, step.keys(True, True)) from error
            try:
                noted = [tuple(step[key_of(name, step)].shape[1:]) for name in settings.episode_info]
            except Exception as error:
                raise noted_error(error, step.keys(True, True)) from error
            if settings.way and key_of(settings.way, step) not in step.keys(True):
                raise InputError(
                    f"task.way: {settings.way} is not among a step's entries, {list(step.keys(True, True))}."
                )
            noted = [() if shape == (1,) else shape for shape in noted]
            super().__init__(settings, None, list(self.leaves.values()), actions, inputs, noted)
            self.batches = {INSPECTED_COUNT: self.batch}
            self.found_streams = []
            self._choose_how_rows_end(env)
        except BaseException:
            close_env(env, raise_if_closed=False)
            raise

    def _make(self, count: int) -> Batch:
        name, factory = self.settings.factory, import_object(self.settings.factory)
        # Whether a count is new depends on where a run was resumed, so making it must draw nothing.
        with seeded(BUILD_SEED):
            try:
                env = factory(count, **self.settings.arguments)
            except Exception as error:
                raise InputError(f"Cannot make task.factory {name}: {type(error).__name__}: {error}") from error
            if not isinstance(env, EnvBase) or env.batch_size != (count,):
                raise InputError(f"task.factory: {name}({count}) should give an EnvBase of batch size [{count}].")
            if _resets_on_the_next_step(env):
                # The last observation is true as it comes. TorchRL would swap it for one that was never sent.
                for module in env.modules():
                    if isinstance(module, VecGymEnvTransform):
                        module.native_autoreset = True
            with running(name):
                env.reset()  # Some environments build their parts only now.
        return Batch(env, streams_in(env))

    def _check_shapes(self, data: TensorDictBase) -> None:
        for key, leaf in self.leaves.items():
            if data[key][0].numel() != (1 if leaf.part.classes else leaf.part.size):
                raise shape_error(leaf.part, tuple(data[key].shape[1:]))

    def _choose_how_rows_end(self, env: EnvBase) -> None:
        """A batch cannot skip rows. Those that end start again if that leaves the others alone, or else play on."""
        if _resets_on_the_next_step(env):
            self.findings += ("It resets on the step after an ending, so its last observations are read as they come.",)
            return
        self.restarts_rows = True
        if not any(isinstance(module, BatchedEnvBase | GymWrapper) for module in env.modules()):
            try:
                undisturbed = self._first_row(None)
                # An episode of one step ends before the restart, and shows nothing.
                self.restarts_rows = len(undisturbed) > 2 and equal(undisturbed, self._first_row(1))
            except RunError:
                self.restarts_rows = False
        if not self.restarts_rows:
            self.findings += ("Restarting one row may disturb the others, so rows that have ended play on, unread.",)

    def _first_row(self, restart_at: int | None) -> Tensor:
        """Its episode `[length, state_size]`, while the second row acts alike and is restarted after one step."""

        def play() -> Tensor:
            states = [self.reset(INSPECTED_COUNT)]
            for time, action in enumerate(probe_actions(self, min(self.episode_length, RESTART_TEST_STEPS), 1)[0]):
                if time == restart_at:
                    with unmoved([Stream(torch.default_generator), *global_streams(), *self.batch.streams]):
                        self._restart(torch.tensor([False, True]))
                states.append(self.transition(states[-1], action.expand(INSPECTED_COUNT, -1)))
                if self.ended(states[-1]).any():
                    break
            return torch.stack(states)[:, 0]

        with seeded(0):
            return self.with_seeded_luck(INSPECTED_COUNT, play)

    def _use(self, count: int) -> EnvBase:
        if count not in self.batches:
            self.batches[count] = self._make(count)
        self.batch = self.batches[count]
        self.found_streams = self.batch.streams
        return self.batch.env

    def with_seeded_luck[Played](self, count: int, play: Callable[[], Played]) -> Played:
        self._use(count)
        return super().with_seeded_luck(count, play)

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        env = self._use(count)
        with running(self.settings.factory):
            if where is None or where.all():
                seed = draw_seed()
                with seeded():  # Many environments seed the global streams.
                    env.set_seed(seed)
                self.data = _reset_all(env)
                self.failed = torch.zeros(count, dtype=torch.bool, device=self.env_device)
                self.over = torch.zeros_like(self.failed)
                self.ways = [""] * count
                self.steps = torch.zeros(count, dtype=torch.int64, device=self.env_device)
            else:
                self._restart(where)
            state = torch.zeros(count, self.state_size, device=self.env_device)
            state[:, : self.observation_size] = self._observation(self.data)
            self._check_classes(self.data)
            with suppress(KeyError):  # Some entries exist only after a step.
                state[:, self.inputs] = self._inputs(self.data).nan_to_num(0, 0, 0)
        return state

    def _restart(self, where: Tensor) -> None:
        if not self.restarts_rows:
            raise InputError(f"{self.settings.factory} cannot restart some rows alone. Have _reset read its mask.")
        env, where = self.batch.env, where.to(self.env_device)
        with running(self.settings.factory):
            mask = where.view(env.full_done_spec[env.done_keys[0]].shape)
            self.data = env.reset(self.data.set("_reset", mask)).exclude("_reset")
        self.failed, self.over, self.steps = self.failed & ~where, self.over & ~where, self.steps * ~where

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        action = action.to(self.env_device)
        self.failed |= ~action.isfinite().all(1)
        with running(self.settings.factory):
            step = self._step(action.nan_to_num())
            self._check_classes(step)
            terminated, done, inputs = step["terminated"], step["done"], self._inputs(step)
            if self.settings.way:
                self._note_ways(step[key_of(self.settings.way, step)])
            self.over |= done.view(-1)
            if inputs.shape[1] and self.descriptor_reduce == "final":
                # It may be NaN until an episode's last step.
                self.steps += 1
                early = ~self.over & (self.steps < self.episode_length)
                held = state[:, self.inputs].to(self.env_device)
                inputs = torch.where(inputs.isnan() & early.unsqueeze(1), held, inputs)
            outcomes = map(self._columns, (step[self.reward_key], terminated, done & ~terminated))
            noted = [self._columns(step[key_of(name, step)]) for name in self.settings.episode_info]
            next_state = torch.cat([self._observation(step), *noted, inputs, *outcomes], dim=1)
        return next_state.masked_fill_(self.failed.unsqueeze(1), torch.nan)

    def _note_ways(self, values: Any) -> None:
        """A tensor cannot hold None, so a negative number also says that there is no way yet."""
        rows = ~self.over
        if isinstance(values, Tensor):
            rows &= (self._columns(values) >= 0).any(1)
        for row in rows.nonzero()[:, 0].tolist():
            self.ways[row] = way_name(values[row]) or self.ways[row]

    def ways_taken(self) -> list[str]:
        return self.ways

    def _step(self, action: Tensor) -> TensorDictBase:
        env = self.batch.env
        spec = env.full_action_spec[env.action_key]
        action = in_env_terms(action, self.actions, self.scaling)
        self.data.set(env.action_key, action.reshape(spec.shape).to(spec.dtype))
        if self.restarts_rows:
            step, self.data = env.step_and_maybe_reset(self.data)
        else:
            step = env.step(self.data)
            self.data = env.step_mdp(step)
        return step["next"]

    def _observation(self, data: TensorDictBase) -> Tensor:
        blocks = []
        for key, leaf in self.leaves.items():
            block = self._columns(data[key])
            if leaf.part.classes:
                block = (block == torch.arange(leaf.part.size, device=block.device)).float()
            blocks.append(block)
        return torch.cat(blocks, dim=1)

    def _check_classes(self, data: TensorDictBase) -> None:
        for key, leaf in self.leaves.items():
            # After the probe, a GPU is not made to wait for this.
            if leaf.part.classes and (self.being_probed or self.env_device.type == "cpu"):
                values = data[key].flatten()[~self.over].long()
                if len(outside := values[(values < 0) | (values >= leaf.part.classes)]):
                    raise outside_error(leaf.part, int(outside[0]))

    def _inputs(self, data: TensorDictBase) -> Tensor:
        """`[count, inputs]`: the descriptor's inputs that are not in the observation."""
        descriptor = self.settings.descriptor
        if descriptor and descriptor.info:
            return torch.cat([self._columns(data[key_of(name, data)]) for name in descriptor.info], dim=1)
        if descriptor and descriptor.function:
            return self._columns(import_object(descriptor.function)(self._observation(data), data))
        return torch.zeros(len(data), 0, device=self.env_device)

    def _columns(self, value: Tensor) -> Tensor:
        return value.detach().reshape(len(value), -1).to(self.env_device, torch.float32)

    def close(self) -> None:
        while self.batches:
            close_env(self.batches.popitem()[1].env, raise_if_closed=False)


def _reset_all(env: EnvBase) -> TensorDictBase:
    for module in env.modules():
        if isinstance(module, VecGymEnvTransform):
            module._memo.clear()  # Or it may report the last step's observations as the first.
    return env.reset()


def _resets_on_the_next_step(env: EnvBase) -> bool:
    wrappers = [module for module in env.modules() if isinstance(module, GymWrapper)]
    return any(getattr(wrapper._env, "autoreset_mode", None) == AutoresetMode.NEXT_STEP for wrapper in wrappers)
