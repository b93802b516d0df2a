"""One LightningModule for each algorithm."""

from lit_qd.algorithms.cma_mae import CmaMae
from lit_qd.algorithms.da_qd import DaQd
from lit_qd.algorithms.dcrl_me import DcrlMe
from lit_qd.algorithms.ddm import Ddm
from lit_qd.algorithms.ddm_published import DdmPublished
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
from lit_qd.settings.algorithms import CustomAlgorithmSettings
from lit_qd.settings.config import Config
from lit_qd.settings.custom import import_subclass
from lit_qd.tasks.base import Task
from lit_qd.training.module import Algorithm

ALGORITHMS: dict[str, type[Algorithm]] = {
    "gda_qd": GdaQd,
    "da_qd": DaQd,
    "pga_me": PgaMe,
    "dcrl_me": DcrlMe,
    "map_elites": MapElites,
    "cma_mae": CmaMae,
    "es": Es,
    "ns_es": NsEs,
    "nsr_es": NsrEs,
    "nsra_es": NsraEs,
    "diayn": Diayn,
    "smerl": Smerl,
    "ddm": Ddm,
    "ddm_published": DdmPublished,
    "dvd": Dvd,
    "p3s": P3s,
    "qd_rl": QdRl,
    "independent": Independent,
}


def make_algorithm(config: Config, task: Task | None = None) -> Algorithm:
    if isinstance(config.algorithm, CustomAlgorithmSettings):
        return import_subclass(config.algorithm.factory, Algorithm, "algorithm.factory")(config, task)
    return ALGORITHMS[config.algorithm.name](config, task)
