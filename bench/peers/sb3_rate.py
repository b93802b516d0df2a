"""Steps a second. Usage: python sb3_rate.py stable_baselines3|sbx ALGORITHM ENV STEPS [WIDTH ...]"""

import sys
import time
from importlib import import_module

library, algorithm, env, steps, *widths = sys.argv[1:]
network = {"net_arch": list(map(int, widths))} if widths else None
agent = getattr(import_module(library), algorithm)("MlpPolicy", env, policy_kwargs=network, seed=0, device="cpu")
agent.learn(int(steps) // 4)  # past the random steps and any compiling
before, began = agent.num_timesteps, time.perf_counter()
agent.learn(int(steps), reset_num_timesteps=False)
print((agent.num_timesteps - before) / (time.perf_counter() - began))
