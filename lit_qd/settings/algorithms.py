"""The algorithms that a config can choose."""

from typing import Annotated

from pydantic import Field

from lit_qd.settings import population, qd

AnyAlgorithm = Annotated[
    qd.GdaQdSettings
    | qd.DaQdSettings
    | qd.PgaMeSettings
    | qd.MapElitesSettings
    | qd.EsSettings
    | qd.NsEsSettings
    | qd.NsrEsSettings
    | qd.NsraEsSettings
    | population.DiaynSettings
    | population.SmerlSettings
    | population.DdmSettings
    | population.DvdSettings
    | population.P3sSettings
    | population.QdRlSettings
    | population.IndependentSettings,
    Field(discriminator="name"),
]
