"""Times the GPU path, then runs the GPU tests. Usage: python bench/gpu.py"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from timing import timed_fit

import lit_qd
from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.training.trainer import make_trainer

CUDA = "trainer.accelerator=cuda"


def imagined_round_ms():
    config = lit_qd.configure("paper/gda_qd_ant_trap", CUDA, "budget.iterations=1", "compile=true")
    module = lit_qd.build(config)
    make_trainer(config.trainer).fit(module)
    imagined = next(part for part in module.cuda().modules() if isinstance(part, Imagined))
    imagined.scratch.copy_from(module.archive)
    start, times = module.task.reset(module.batch_size).cuda(), []
    for _ in range(30):
        began = time.perf_counter()
        imagined.round(start)
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times[10:])


def report(what, figure):
    print(f"{what}: {figure:,.5g}", flush=True)


def main():
    print(torch.cuda.get_device_name(), "torch", torch.__version__, flush=True)
    full_size = ("learner.hidden=[256,256]", "learner.batch_size=256", "learner.updates_per_step=1")
    report("paper/gda_qd_ant_trap, ms an imagined round", imagined_round_ms())
    td3 = timed_fit("ddm_td3_half_cheetah", CUDA, *full_size, "budget.iterations=10")
    report("DDM-TD3, member-updates/s", td3.rate("updates", skip=4))
    maze = timed_fit("map_elites_point_maze", CUDA, "budget.iterations=200")
    report("map_elites_point_maze, evaluations/s", maze.rate("evaluations", skip=5))
    tests = Path(__file__).parents[1] / "tests" / "test_gpu.py"
    return subprocess.call([sys.executable, "-m", "pytest", "-q", "-n", "8", tests])


if __name__ == "__main__":
    sys.exit(main())
