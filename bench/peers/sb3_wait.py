"""The steps until TD3, with RL Zoo's settings, first plays a HalfCheetah episode of some return.

Usage: python sb3_wait.py stable_baselines3|sbx RETURN SEED
"""

import sys
from importlib import import_module

import gymnasium
import numpy as np
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.noise import NormalActionNoise

ENV, CHECK_EVERY, MOST_STEPS = "HalfCheetah-v5", 1000, 300_000
library, target, seed = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
noise = NormalActionNoise(np.zeros(6), np.full(6, 0.1))
zoo = {"learning_rate": 1e-3, "learning_starts": 10_000, "batch_size": 100, "policy_kwargs": {"net_arch": [400, 300]}}
agent = import_module(library).TD3("MlpPolicy", ENV, action_noise=noise, seed=seed, device="cpu", **zoo)
env = gymnasium.make(ENV)
while agent.num_timesteps < MOST_STEPS:
    agent.learn(CHECK_EVERY, reset_num_timesteps=False)
    # Its episodes with noise say when one without is worth the time.
    if agent.ep_info_buffer[-1]["r"] > 0.8 * target and evaluate_policy(agent, env, 1, warn=False)[0] >= target:
        break
print(agent.num_timesteps)
