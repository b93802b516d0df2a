"""Short runs in this process, and the smallest config of every algorithm."""

import pytest

import lit_qd
from lit_qd.training.trainer import make_trainer

_BATCH = ("task=point_maze", "task.episode_length=20", "algorithm.batch_size=16", "algorithm.hidden=[8]")
_CRITIC = ("algorithm.critic={hidden: [8], steps: 6, child_steps: 3, batch_size: 16, buffer_size: 500}",)
_SURROGATE = (
    "algorithm.surrogate={hidden: [8], max_steps: 10, refit_every: 2, batch_size: 16, buffer_size: 500}",
    "algorithm.imagination.rounds=2",
)
_ACTOR = "algorithm.actor={count: 2, steps: 2, rollout_steps: 3, batch_size: 8}"
_SMALL = ("learner.hidden=[16]", "learner.batch_size=32", "learner.episodes=2")
_OFF_POLICY = (*_SMALL, "learner.random_steps=10", "learner.updates_per_step=0.15", "learner.buffer_size=1000")
_WALLS = ("task=point_walls", "task.episode_length=20")
LEARNERS = {
    "td3": ("learner=td3", *_WALLS, *_OFF_POLICY),
    "ppo": ("learner=ppo", *_WALLS, *_SMALL, "learner.epochs=2"),
    "dqn": (
        "learner=dqn",
        "task=frozen_lake_4x4",
        *_OFF_POLICY,
        "learner.discount=0.99",
        "learner.target_steps=3",
        "learner.updates_per_step=0.5",
    ),
    "sac": ("learner=sac", *_WALLS, *_OFF_POLICY),
}
METHODS = ("ddm", "dvd", "p3s", "qd_rl", "independent")
TINY = {
    "map_elites": ("algorithm=map_elites", *_BATCH),
    "pga_me": ("algorithm=pga_me", *_BATCH, *_CRITIC),
    "dcrl_me": ("algorithm=dcrl_me", *_BATCH, *_CRITIC),
    "da_qd": ("algorithm=da_qd", *_BATCH, *_SURROGATE),
    "gda_qd": ("algorithm=gda_qd", *_BATCH, *_CRITIC, *_SURROGATE, _ACTOR),
    "gda_qd_critic": (
        "algorithm=gda_qd",
        *_BATCH,
        *_CRITIC,
        *_SURROGATE,
        "algorithm.gradient=critic",
        "algorithm.p_model=0.7",
    ),
    **{name: (f"algorithm={name}", *_BATCH) for name in ("cma_mae", "es", "ns_es", "nsr_es", "nsra_es")},
    **{name: (f"algorithm={name}", *LEARNERS["sac"]) for name in ("diayn", "smerl")},
    **{
        f"{method}_{name}": (f"algorithm={method}", *LEARNERS[name])
        for method in METHODS
        for name in ("td3", "ppo", "dqn")
    },
    "ddm_published": ("algorithm=ddm_published", *LEARNERS["td3"]),
    "independent_sac": ("algorithm=independent", *LEARNERS["sac"]),
}
"""Overrides, with no preset and no budget."""


def module_for(*overrides, preset=None, out=None, task=None):
    return lit_qd.build(lit_qd.configure(preset, "trainer.accelerator=cpu", *overrides), out, task)


def part(module, kind):
    return next(each for each in module.modules() if isinstance(each, kind))


def train(module):
    make_trainer(module.config.trainer).fit(module)
    return module


def fit(*overrides, preset=None, out=None, task=None):
    """The trained module. It writes a run folder only if `out` is given."""
    return train(module_for(*overrides, preset=preset, out=out, task=task))


def onnx_session(path):
    """ONNX Runtime has no build for Python 3.15."""
    return pytest.importorskip("onnxruntime").InferenceSession(path)
