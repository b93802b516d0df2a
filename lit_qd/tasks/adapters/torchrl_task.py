"""A user's batched TorchRL environment as a task."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from gymnasium import Space, spaces
from tensordict import TensorDictBase
from torch import Tensor
from torchrl.data import Bounded, Categorical, Composite, OneHot, TensorSpec
from torchrl.envs import EnvBase

from lit_qd.errors import InputError, RunError
from lit_qd.settings.base import import_object
from lit_qd.settings.tasks import TorchRLSettings
from lit_qd.tasks.adapters.adapter import Adapter, descriptor_error, draw_seeds
from lit_qd.tasks.adapters.flatten import OUTCOMES, ActionDecoder, leaves_of

PROBE_COUNT = 2


class TorchRLTask(Adapter):
    """A TorchRL environment has a fixed batch size, so there is one for each count asked for."""

    def __init__(self, settings: TorchRLSettings) -> None:
        self.settings = settings
        with torch.random.fork_rng(devices=[]):
            env = self._make(PROBE_COUNT)
            specs, keys = env.full_observation_spec_unbatched, settings.observation_keys
            if missing := [key for key in keys if key not in specs]:
                raise InputError(f"task.observation_keys: {missing} are not among {list(specs.keys())}.")
            parts = {key: _space_of(specs[key]) for key in keys}
            space = parts[keys[0]] if len(keys) == 1 else spaces.Dict(list(parts.items()))
            self.leaves = leaves_of(space)
            self.decode = ActionDecoder(_space_of(env.action_spec_unbatched, as_action=True))
            self._use(env)
            with self._running():
                self.data = env.reset()
                step = self._step(np.zeros((PROBE_COUNT, self.decode.actions.size)))
            try:
                inputs = self._inputs(step).shape[1]
            except Exception as error:
                raise descriptor_error(error, step.keys()) from error
        super().__init__(settings, None, self.leaves, self.decode.actions, inputs)
        self.envs: dict[int, EnvBase] = {PROBE_COUNT: env}

    def _make(self, count: int) -> EnvBase:
        name, factory = self.settings.factory, import_object(self.settings.factory)
        try:
            env = factory(count, **self.settings.arguments)
        except Exception as error:
            raise InputError(f"Cannot make task.factory {name}: {type(error).__name__}: {error}") from error
        if not isinstance(env, EnvBase) or env.batch_size != (count,):
            raise InputError(f"task.factory: {name}({count}) should give a TorchRL EnvBase of batch size [{count}].")
        return env

    def _use(self, env: EnvBase) -> None:
        # Not as a submodule: the environment stays on its own device and out of checkpoints.
        self.__dict__["env"] = env

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = traceback.format_exc().rstrip()
            raise RunError(f"The environment {self.settings.factory} raised an error.\n{cause}") from error

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        if count not in self.envs:
            # Whether this count is new depends on where a run was resumed, so making it must draw nothing.
            with torch.random.fork_rng(devices=[]):
                self.envs[count] = self._make(count)
        env = self.envs[count]
        self._use(env)
        with self._running():
            if where is None or where.all():
                seed = int(draw_seeds(1)[0])
                with torch.random.fork_rng(devices=[]):  # Many environments seed the global stream.
                    env.set_seed(seed)
                self.data = env.reset()
                self.failed = torch.zeros(count, dtype=torch.bool)
            else:
                mask = where.view(env.full_done_spec[env.done_keys[0]].shape).to(env.device)
                self.data = env.reset(self.data.set("_reset", mask)).exclude("_reset")
                self.failed &= ~where
            state = torch.zeros(count, self.state_size)
            state[:, : self.observation_size] = self._observation(self.data)
            with suppress(KeyError):  # Some entries exist only after a step.
                state[:, self.observation_size : -OUTCOMES] = self._inputs(self.data)
        return state

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        self.failed |= ~action.isfinite().all(1)
        with self._running():
            step = self._step(action.nan_to_num().numpy(force=True))
            terminated = step["terminated"]
            outcomes = [_columns(value) for value in (step["reward"], terminated, step["done"] & ~terminated)]
            next_state = torch.cat([self._observation(step), self._inputs(step), *outcomes], dim=1)
        return next_state.masked_fill_(self.failed.unsqueeze(1), torch.nan)

    def _step(self, action: np.ndarray) -> TensorDictBase:
        """A batch cannot skip rows, so those that end start again, and nothing reads them."""
        env: EnvBase = self.__dict__["env"]
        spec, choice = env.action_spec, torch.from_numpy(self.decode(action))
        if isinstance(spec, OneHot):
            choice = torch.nn.functional.one_hot(choice, spec.n)
        self.data.set(env.action_key, choice.reshape(spec.shape).to(spec.device, spec.dtype))
        step, self.data = env.step_and_maybe_reset(self.data)
        return step["next"]

    def _observation(self, data: TensorDictBase) -> Tensor:
        blocks = []
        for key, leaf in zip(self.settings.observation_keys, self.leaves, strict=True):
            block = _columns(data[key])
            blocks.append((block == torch.arange(leaf.part.size)).float() if leaf.part.classes else block)
        return torch.cat(blocks, dim=1)

    def _inputs(self, data: TensorDictBase) -> Tensor:
        """`[count, inputs]`: the descriptor's inputs that are not in the observation."""
        descriptor = self.settings.descriptor
        if descriptor and descriptor.info:
            return torch.cat([_columns(data[key]) for key in descriptor.info], dim=1)
        if descriptor and descriptor.function:
            return _columns(import_object(descriptor.function)(self._observation(data), data))
        return torch.zeros(len(data), 0)

    def close(self) -> None:
        while self.envs:
            self.envs.popitem()[1].close(raise_if_closed=False)


def _columns(value: Tensor) -> Tensor:
    return value.detach().reshape(len(value), -1).to("cpu", torch.float32)


def _space_of(spec: TensorSpec, as_action: bool = False) -> Space:
    """An unbatched spec as a Gymnasium space, so that both adapters read spaces with one piece of code."""
    if (type(spec) is Categorical and spec.shape.numel() == 1) or (type(spec) is OneHot and as_action):
        return spaces.Discrete(spec.n)
    if isinstance(spec, Composite) or (as_action and not spec.dtype.is_floating_point):
        raise InputError(f"{spec} is not supported. Use a Bounded, Categorical or OneHot spec for each entry.")
    if isinstance(spec, Bounded):
        low, high = (bound.expand(spec.shape).double().numpy(force=True) for bound in (spec.low, spec.high))
        return spaces.Box(low, high, dtype=np.float64)
    return spaces.Box(-np.inf, np.inf, tuple(spec.shape))
