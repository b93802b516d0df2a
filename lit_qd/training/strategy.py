"""Lightning's DDP, without the wrapper, and with no rank left behind."""

import os
import threading
import time
from subprocess import Popen
from typing import Any

import psutil
from lightning.pytorch.strategies import DDPStrategy

from lit_qd import distributed
from lit_qd.training.signals import Stopped

LAUNCHER_PID = "LIT_QD_LAUNCHER_PID"


class PopulationDDP(DDPStrategy):
    """Launches and connects the ranks, and leaves the rest to the algorithms.

    DistributedDataParallel refuses a module with no parameters, or with an actor and a critic that are updated
    apart, and it overwrites buffers. Ranks start equal from the seed, and `Adam` averages their gradients.
    """

    def configure_ddp(self) -> None:
        pass

    def _configure_launcher(self) -> None:
        super()._configure_launcher()
        # Lightning ends rank 0 when a rank that it launched dies, but not the other way round.
        if self.cluster_environment is not None and not self.cluster_environment.creates_processes_externally:
            os.environ[LAUNCHER_PID] = str(os.getpid())
        elif self.local_rank and LAUNCHER_PID in os.environ:
            launcher = int(os.environ[LAUNCHER_PID])
            # A live process other than the parent only left the variable behind, for another launcher to inherit.
            if launcher == os.getppid() or not psutil.pid_exists(launcher):
                threading.Thread(target=_exit_after, args=(launcher,), daemon=True).start()

    def barrier(self, *arguments: Any, **options: Any) -> None:
        with distributed.in_contact():
            super().barrier(*arguments, **options)

    def on_exception(self, exception: BaseException) -> None:
        """Ends the launched ranks now. Left to fail, they would have Lightning kill this one in mid-report."""
        watched: list[Popen] = getattr(self.launcher, "procs", [])
        ranks, watched[:] = list(watched), []
        for process in ranks:
            if not isinstance(exception, Stopped):  # all ranks stop together
                process.kill()
            process.wait()


def _exit_after(parent: int) -> None:
    # On Windows a process keeps its parent's id for ever.
    while os.getppid() == parent and psutil.pid_exists(parent):
        time.sleep(0.5)
    os._exit(1)
