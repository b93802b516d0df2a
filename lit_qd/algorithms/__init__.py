"""One LightningModule for each algorithm."""

from pathlib import Path

from lit_qd.algorithms.da_qd import DaQd
from lit_qd.algorithms.ddm import Ddm
from lit_qd.algorithms.diayn import Diayn, Smerl
from lit_qd.algorithms.dvd import Dvd
from lit_qd.algorithms.es import Es
from lit_qd.algorithms.gda_qd import GdaQd
from lit_qd.algorithms.independent import Independent
from lit_qd.algorithms.map_elites import MapElites
from lit_qd.algorithms.novelty_es import NsEs, NsraEs, NsrEs
from lit_qd.algorithms.p3s import P3s
from lit_qd.algorithms.pga_me import PgaMe
from lit_qd.algorithms.qd_rl import QdRl
from lit_qd.settings.config import Config
from lit_qd.tasks.base import Task
from lit_qd.training.module import Algorithm
from lit_qd.training.recorder import Recorder

ALGORITHMS: dict[str, type[Algorithm]] = {
    "gda_qd": GdaQd,
    "da_qd": DaQd,
    "pga_me": PgaMe,
    "map_elites": MapElites,
    "es": Es,
    "ns_es": NsEs,
    "nsr_es": NsrEs,
    "nsra_es": NsraEs,
    "diayn": Diayn,
    "smerl": Smerl,
    "ddm": Ddm,
    "dvd": Dvd,
    "p3s": P3s,
    "qd_rl": QdRl,
    "independent": Independent,
}


def build(config: Config, out: str | Path | None = None, task: Task | None = None) -> Algorithm:
    """The module for `Trainer.fit`. With `out`, it writes a run folder there. `task` replaces the config's."""
    module = ALGORITHMS[config.algorithm.name](config, task)
    if out is not None:
        module.callbacks.append(Recorder.for_new_run(out, module))
    return module
