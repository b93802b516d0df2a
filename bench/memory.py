"""Memory of `paper/gda_qd_ant_maze` once its buffer and archive are full. Usage: python bench/memory.py

Filling them by training takes hours on a CPU, so the first generation's data is repeated until they are full. Step and
round counts are cut; every size is the paper's. The run checkpoints after each generation.
"""

import resource
import tempfile

import psutil
from lightning import Callback

import lit_qd
from lit_qd.training.trainer import make_trainer

FEWER_STEPS = (
    "imagination.rounds=1",
    "surrogate.max_steps=5",
    "surrogate.refit_every=2",
    "critic.steps=5",
    "critic.child_steps=2",
)


class FillThenWatch(Callback):
    def on_train_batch_end(self, trainer, module, outputs, episodes, index):
        archive, replay = module.archive, module.replay
        if len(replay) < replay.capacity:
            while len(replay) < replay.capacity:
                replay.add(episodes)
            archive.genotype.copy_(archive.sample(len(archive.genotype)).genotype)
            archive.fitness.clamp_(min=-2e4)
        now, peak = psutil.Process().memory_info().rss, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"generation {index + 1}: {now / 1e9:.2f} GB, peak {peak / 1e9:.2f} GB", flush=True)


if __name__ == "__main__":
    overrides = (f"algorithm.{setting}" for setting in FEWER_STEPS)
    config = lit_qd.configure(
        "paper/gda_qd_ant_maze",
        *overrides,
        "budget.iterations=6",
        "checkpoint.every_seconds=0",
        "trainer.accelerator=cpu",
    )
    with tempfile.TemporaryDirectory() as out:
        module = lit_qd.build(config, out)
        module.callbacks.append(FillThenWatch())
        make_trainer(config.trainer).fit(module)
