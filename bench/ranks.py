"""Whether every algorithm learns on two CPU ranks.

Usage: torchrun --master-addr 127.0.0.1 --nproc-per-node 2 bench/ranks.py
"""

from lightning import Callback

import lit_qd
from lit_qd import distributed
from lit_qd.training.trainer import make_trainer

FIELD = "task=point_maze task.walls=[] task.episode_length=20"
BATCH = f"{FIELD} algorithm.batch_size=64 algorithm.hidden=[16]"
CRITIC = "algorithm.critic.steps=30 algorithm.critic.child_steps=5"
SURROGATE = "algorithm.surrogate.max_steps=100 algorithm.surrogate.hidden=[32] algorithm.imagination.rounds=3"
SMALL = "learner.hidden=[32] learner.batch_size=64 learner.learning_rate=3e-3 learner.discount=0.9"
OFF_POLICY = f"{SMALL} learner.random_steps=20 learner.tau=0.05 learner.episodes=2 learner.updates_per_step=0.5"
SAC = f"learner=sac {FIELD} {OFF_POLICY} learner.initial_alpha=0.05"
LEARNERS = {
    "td3": f"learner=td3 {FIELD} {OFF_POLICY} budget.iterations=12",
    "ppo": f"learner=ppo {FIELD} {SMALL} learner.episodes=4 learner.epochs=4 budget.iterations=25",
    "dqn": f"learner=dqn task=frozen_lake_4x4 task.episode_length=20 {OFF_POLICY} learner.episodes=8 "
    "learner.updates_per_step=0.15 budget.iterations=30",
}

# Name: overrides, and the score that should rise.
CASES = {
    "map_elites": (f"algorithm=map_elites {BATCH} budget.iterations=15", "qd_score"),
    "pga_me": (f"algorithm=pga_me {BATCH} {CRITIC} budget.iterations=15", "qd_score"),
    "da_qd": (f"algorithm=da_qd {BATCH} {SURROGATE} budget.iterations=15", "qd_score"),
    "gda_qd": (f"algorithm=gda_qd {BATCH} {CRITIC} {SURROGATE} budget.iterations=15", "qd_score"),
    **{
        name: (f"algorithm={name} {BATCH} budget.iterations=100", "max_fitness") for name in ("es", "nsr_es", "nsra_es")
    },
    "ns_es": (f"algorithm=ns_es {BATCH} budget.iterations=100", "coverage"),
    "diayn": (f"algorithm=diayn {SAC} learner.updates_per_step=0.15 budget.iterations=12", "end_distance"),
    "smerl": (f"algorithm=smerl {SAC} learner.updates_per_step=0.15 budget.iterations=12", "return_mean"),
    **{
        f"{method}_{name}": (f"algorithm={method} algorithm.members=3 {overrides}", "return_best")
        for method in ("independent", "ddm", "dvd", "p3s", "qd_rl")
        for name, overrides in LEARNERS.items()
    },
}


class Rows(Callback, list):
    def on_train_batch_end(self, trainer, module, *_):
        self.append(module.metrics)


if __name__ == "__main__":
    for name, (overrides, score) in CASES.items():
        config = lit_qd.configure(None, *overrides.split(), "trainer.accelerator=cpu", "trainer.devices=2", "seed=10")
        module, rows = lit_qd.build(config), Rows()
        module.callbacks.append(rows)
        make_trainer(config.trainer).fit(module)
        if distributed.rank() == 0:
            print(f"{name}: {score} {rows[0][score]:.4g} -> {rows[-1][score]:.4g}", flush=True)
