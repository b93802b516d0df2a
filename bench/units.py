"""Every algorithm on one task, seen through sensors with other units. Usage: python bench/units.py [NAME ...]

It prints the range of seeds in plain units, then the median in each of the others, with a * if that is outside it.
"""

import statistics
import sys
import warnings

import gymnasium
import numpy as np

import lit_qd
from lit_qd.training.trainer import make_trainer

SEEDS, SENSORS = range(10, 15), ({"shift": 1e4}, {"scale": 1e3}, {"scale": 1e-6})


class Homing(gymnasium.Env):
    """From one of four corners to the origin, which takes a policy that reads its sensor."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])

    def __init__(self, scale=1.0, shift=0.0, discrete=False):
        self.scale, self.shift, self.discrete = scale, shift, discrete
        self.action_space = gymnasium.spaces.Discrete(4) if discrete else gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.choice([-0.5, 0.5], 2)
        return self.place * self.scale + self.shift, {}

    def step(self, action):
        self.place = self.place + (self.MOVES[action] if self.discrete else action) / 10
        return self.place * self.scale + self.shift, -abs(self.place).sum(), False, False, {"place": self.place}


gymnasium.register("Homing-v0", Homing, max_episode_steps=10)
TASK = "task=gymnasium task.id=Homing-v0 archive.shape=[10,10] archive.replays=0 trainer.enable_progress_bar=false"
ARCHIVE = "algorithm.hidden=[16] algorithm.batch_size=32 budget.iterations=15"
CRITIC = "algorithm.critic.steps=20 algorithm.critic.child_steps=5 algorithm.critic.batch_size=64"
MODEL = "algorithm.surrogate.hidden=[32] algorithm.surrogate.max_steps=40 algorithm.imagination.rounds=3"
MEMBERS = "algorithm.members=2 learner.hidden=[32] learner.learning_rate=5e-3 learner.batch_size=64 learner.episodes=4"
OFF_POLICY = "learner.random_steps=80 learner.updates_per_step=0.3 learner.discount=0.9 learner.tau=0.05"
LEARNERS = {
    "ppo": "learner.episodes=32 learner.epochs=3",
    "td3": OFF_POLICY,
    "sac": f"{OFF_POLICY} learner.initial_alpha=0.05",
    "dqn": OFF_POLICY,
}
PAIRS = [("independent", learner) for learner in LEARNERS] + [("ddm", "ppo"), ("ddm", "td3"), ("dvd", "td3")]
PAIRS += [("p3s", "ppo"), ("qd_rl", "td3"), ("diayn", "sac"), ("smerl", "sac")]
OWN = {"pga_me": CRITIC, "da_qd": MODEL, "gda_qd": f"{MODEL} algorithm.actor.steps=5 algorithm.actor.rollout_steps=4"}
CASES = {
    name: (f"algorithm={name} {ARCHIVE} {OWN.get(name, '')}", "qd_score")
    for name in ("map_elites", *OWN, "cma_mae", "es", "ns_es", "nsr_es", "nsra_es")
} | {
    f"{method}_{learner}": (
        f"algorithm={method} learner={learner} {MEMBERS} {LEARNERS[learner]} budget.iterations=20",
        "end_distance" if method == "diayn" else "return_mean",
    )
    for method, learner in PAIRS
}


def scores(overrides, metric, sensor):
    kwargs = sensor | {"discrete": "learner=dqn" in overrides}
    more = (f"task.kwargs={kwargs}", "task.descriptor={info: [place], bounds: [[-1.5, 1.5], [-1.5, 1.5]]}")
    for seed in SEEDS:
        module = lit_qd.build(lit_qd.configure(None, *TASK.split(), *overrides.split(), *more, f"seed={seed}"))
        make_trainer(module.config.trainer).fit(module)
        yield module.metrics[metric]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or CASES:
        plain = sorted(scores(*CASES[name], {}))
        medians = [statistics.median(scores(*CASES[name], sensor)) for sensor in SENSORS]
        others = "  ".join(f"{median:.4g}{'*' * (not plain[0] <= median <= plain[-1])}" for median in medians)
        print(f"{name} {CASES[name][1]}: {plain[0]:.4g} to {plain[-1]:.4g}; {others}", flush=True)
