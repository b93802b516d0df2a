"""Runs the GPU tests, then times the GPU path. Usage: python bench/gpu.py [--skip-tests]"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from timing import rate, timed_fit

import lit_qd
from lit_qd.training.trainer import make_trainer

CUDA = "trainer.accelerator=cuda"


def imagined_round_ms():
    config = lit_qd.configure("paper/gda_qd_ant_trap", CUDA, "budget.iterations=1", "compile=true")
    module = lit_qd.build(config)
    make_trainer(config.trainer).fit(module)
    module.cuda().imagination.archive.copy_from(module.archive)
    start, times = module.task.reset(module.batch_size).cuda(), []
    for _ in range(30):
        began = time.perf_counter()
        module.imagination.round(start)
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times[10:])


def main():
    print(torch.cuda.get_device_name(), "torch", torch.__version__, flush=True)
    status = 0
    if "--skip-tests" not in sys.argv:
        tests = Path(__file__).parents[1] / "tests" / "test_gpu.py"
        status = subprocess.call([sys.executable, "-m", "pytest", "-q", "-n", "4", tests])
    full_size = ("learner.hidden=[256,256]", "learner.batch_size=256", "learner.updates_per_step=1")
    td3 = timed_fit("ddm_td3_half_cheetah", CUDA, *full_size, "budget.iterations=10")
    maze = timed_fit("map_elites_point_maze", CUDA, "budget.iterations=200")
    gda_qd = timed_fit("paper/gda_qd_point_maze", CUDA, "budget.iterations=12", "compile=true")
    figures = {
        "DDM-TD3 member-updates/s": rate(td3, "updates", skip=4),
        "MAP-Elites point_maze evaluations/s": rate(maze, "evaluations", skip=5),
        "paper/gda_qd_point_maze seconds a generation": 1 / rate(gda_qd, "iteration", skip=5),
        "paper/gda_qd_ant_trap ms an imagined round": imagined_round_ms(),
    }
    print(json.dumps(figures, indent=2))
    return status


if __name__ == "__main__":
    sys.exit(main())
