"""Holds imported Stable-Baselines3 actors against SB3's own actions. Usage: python bench/peers/sb3_import.py"""

import tempfile
from pathlib import Path

import numpy as np
import stable_baselines3 as sb3
import torch
from torch import nn

import lit_qd
from lit_qd.training.trainer import make_trainer

CASES = [
    (sb3.PPO, "Pendulum-v1", {}, lambda policy: nn.Sequential(policy.mlp_extractor.policy_net, policy.action_net)),
    (sb3.A2C, "CartPole-v1", {"activation_fn": nn.ReLU}, None),
    (sb3.TD3, "Pendulum-v1", {}, lambda policy: policy.actor.mu),
    (sb3.SAC, "Hopper-v5", {}, lambda policy: nn.Sequential(policy.actor.latent_pi, policy.actor.mu, nn.Tanh())),
    (sb3.DQN, "CartPole-v1", {}, lambda policy: policy.q_net.q_net),
]
ELITES = ("algorithm=map_elites", "algorithm.hidden=[64, 64]", "task.descriptor={observation: [0], bounds: [[-2, 2]]}")
MEMBERS = ("algorithm=independent", "algorithm.members=1", "learner=ppo", "learner.hidden=[64, 64]")

for kind, env, options, as_sequential in CASES:
    model = kind("MlpPolicy", env, policy_kwargs={"net_arch": [64, 64], **options}, seed=0, device="cpu")
    with torch.no_grad():  # as large as trained weights, so that some actions reach their bounds
        for parameter in model.policy.parameters():
            parameter.add_(0.15 * torch.randn_like(parameter))
    observations = np.random.default_rng(0).normal(0, 2, (1000, *model.observation_space.shape)).astype(np.float32)
    expected = model.predict(observations, deterministic=True)[0]
    with tempfile.TemporaryDirectory() as folder:
        model.save(file := Path(folder, "model.zip"))
        for words, init in [(ELITES, file), (MEMBERS, as_sequential(model.policy) if as_sequential else file)]:
            task = ("task=gymnasium", f"task.id={env}", "task.episode_length=20", "archive.replays=0")
            module = lit_qd.build(lit_qd.configure(None, *task, *words, "budget.iterations=1"), init=init)
            make_trainer(module.config.trainer).fit(module)
            gap = np.abs(module.policies()[0](observations).numpy() - expected).max()
            print(f"{kind.__name__} on {env}, as a {type(init).__name__}, into {words[0]}: at most {gap:.1e} apart")
