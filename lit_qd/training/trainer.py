"""The Lightning Trainer that a config asks for."""

import ctypes
import logging
import os
import platform
import sys
import warnings

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from lit_qd.errors import InputError
from lit_qd.machine import usable_cores
from lit_qd.settings.config import TrainerSettings
from lit_qd.training.strategy import PopulationDDP


def make_trainer(settings: TrainerSettings) -> Trainer:
    """Also shares this machine's cores among its ranks. Checkpoints and logging are the caller's to add.

    The precision is the module's to apply, so that a stock Trainer gives the same run.
    """
    gpus = 0 if settings.accelerator == "cpu" else torch.cuda.device_count()
    needed = settings.devices if isinstance(settings.devices, int) else max(settings.devices) + 1
    on_gpu = gpus > 0 or settings.accelerator in ("gpu", "cuda") or not isinstance(settings.devices, int)
    if on_gpu and needed > gpus:
        raise InputError(
            f"trainer.devices={settings.devices} needs {needed} CUDA device(s), and {gpus} can be used. "
            "On the CPU, give trainer.accelerator=cpu and a number of devices."
        )
    launcher = _launcher(settings)

    _share_cores(settings, launcher)
    if platform.libc_ver()[0] == "glibc":
        _reuse_freed_memory()
    if settings.num_nodes == 1 and sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")

    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (".*LeafSpec", "GPU available but not used"):
        warnings.filterwarnings("ignore", message)
    return Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        strategy=PopulationDDP() if settings.ranks > 1 else "auto",
        plugins=[launcher],
        max_epochs=-1,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        **settings.model_dump(exclude={"accelerator", "strategy", "threads", "precision", "enable_progress_bar"}),
    )


def _share_cores(settings: TrainerSettings, launcher: ClusterEnvironment) -> None:
    given = os.environ.get("OMP_NUM_THREADS")
    # torchrun sets 1 where it finds none, which would leave a simulator one thread.
    by_torchrun = isinstance(launcher, TorchElasticEnvironment) and settings.local_ranks > 1 and given == "1"
    if given and not by_torchrun and not settings.threads:
        return
    if isinstance(launcher, SLURMEnvironment) and "SLURM_CPUS_PER_TASK" in os.environ:
        own = int(os.environ["SLURM_CPUS_PER_TASK"])
    else:
        own = (usable_cores() if by_torchrun else torch.get_num_threads()) // settings.local_ranks
    torch.set_num_threads(settings.threads or max(1, own))
    # Lightning tells the ranks that it launches how many threads to take, through the same variable.
    os.environ["OMP_NUM_THREADS"] = str(torch.get_num_threads())


def _reuse_freed_memory() -> None:
    """glibc hands a freed batch back to the kernel, and faulting it in again takes a tenth of a generation."""
    trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
    libc.mallopt(mmap_threshold, 32 * 2**20)
    libc.mallopt(trim_threshold, 256 * 2**20)


def _launcher(settings: TrainerSettings) -> ClusterEnvironment:
    """Who starts the ranks. Processes that the config does not count would each run the whole job."""
    environment, each = os.environ, settings.local_ranks
    if TorchElasticEnvironment.detect():
        if (int(environment["WORLD_SIZE"]), int(environment["LOCAL_WORLD_SIZE"])) == (settings.ranks, each):
            return TorchElasticEnvironment()
        started = f"torchrun started {environment['WORLD_SIZE']} processes, {environment['LOCAL_WORLD_SIZE']} a node"
    elif (tasks := int(environment.get("SLURM_STEP_NUM_TASKS", 1))) > 1:  # set by srun, not by the allocation alone
        per_node = environment.get("SLURM_NTASKS_PER_NODE")
        if (tasks, per_node) == (settings.ranks, str(each)):
            return SLURMEnvironment(auto_requeue=False)
        started = f"srun started {tasks} processes, with --ntasks-per-node {per_node or 'unset'}"
    elif settings.num_nodes > 1 and "MASTER_ADDR" not in environment:
        raise InputError(f"trainer.num_nodes={settings.num_nodes} needs a launch through torchrun or srun.")
    else:
        return LightningEnvironment()
    raise InputError(
        f"{started}, but the config has trainer.num_nodes={settings.num_nodes} and "
        f"trainer.devices={settings.devices}. Set them to match."
    )
