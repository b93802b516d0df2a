"""The Lightning Trainer that a config asks for."""

import logging
import os
import sys
import warnings

import torch
from lightning import Trainer

from lit_qd.errors import InputError
from lit_qd.settings.config import TrainerSettings
from lit_qd.training.strategy import PopulationDDP


def make_trainer(settings: TrainerSettings) -> Trainer:
    """Also shares this machine's cores among its ranks. Checkpoints and logging are the caller's to add."""
    gpus = 0 if settings.accelerator == "cpu" else torch.cuda.device_count()
    needed = settings.devices if isinstance(settings.devices, int) else max(settings.devices) + 1
    on_gpu = gpus > 0 or settings.accelerator in ("gpu", "cuda") or not isinstance(settings.devices, int)
    if on_gpu and needed > gpus:
        raise InputError(f"trainer.devices={settings.devices} needs {needed} CUDA devices, and there are {gpus}.")

    # Lightning tells the ranks that it launches how many threads to take, through the same variable.
    if settings.threads or "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(settings.threads or max(1, torch.get_num_threads() // settings.local_ranks))
        os.environ["OMP_NUM_THREADS"] = str(torch.get_num_threads())
    if settings.num_nodes == 1 and sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")

    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (".*LeafSpec", ".*configure_optimizers` returned `None`", "GPU available but not used"):
        warnings.filterwarnings("ignore", message)
    return Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        strategy=PopulationDDP() if settings.ranks > 1 else "auto",
        max_epochs=-1,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        **settings.model_dump(exclude={"accelerator", "threads", "enable_progress_bar"}),
    )
