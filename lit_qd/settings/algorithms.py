"""The algorithms that a config can choose."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from lit_qd.settings import population, qd
from lit_qd.settings.base import AlgorithmSettings, ImportPath


class CustomAlgorithmSettings(AlgorithmSettings):
    """Its other keys are checked against the class's own `Settings` once it is imported, which takes trust."""

    model_config = ConfigDict(extra="allow")

    name: Literal["custom"] = "custom"
    factory: ImportPath
    """A subclass of one of lit_qd's algorithms or of their bases."""

    @property
    def user_code(self) -> list[str]:
        operators = ((self.model_extra or {}).get(key) for key in ("emitter", "variation"))
        return [self.factory, *(name for name in operators if isinstance(name, str))]


AnyAlgorithm = Annotated[
    qd.GdaQdSettings
    | qd.DaQdSettings
    | qd.PgaMeSettings
    | qd.DcrlMeSettings
    | qd.MapElitesSettings
    | qd.CmaMaeSettings
    | qd.EsSettings
    | qd.NsEsSettings
    | qd.NsrEsSettings
    | qd.NsraEsSettings
    | population.DiaynSettings
    | population.SmerlSettings
    | population.DdmSettings
    | population.DdmPublishedSettings
    | population.DvdSettings
    | population.P3sSettings
    | population.QdRlSettings
    | population.IndependentSettings
    | CustomAlgorithmSettings,
    Field(discriminator="name"),
]
