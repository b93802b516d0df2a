"""Lightning's DDP, without the wrapper."""

from lightning.pytorch.strategies import DDPStrategy


class PopulationDDP(DDPStrategy):
    """Launches and connects the ranks, and leaves the rest to the algorithms.

    DistributedDataParallel refuses a module with no parameters, or with an actor and a critic that are updated
    apart, and it overwrites buffers. Ranks start equal from the seed, and `Adam` averages their gradients.
    """

    def configure_ddp(self) -> None:
        pass
