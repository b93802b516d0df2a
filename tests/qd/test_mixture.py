import pytest
import torch

from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Grid
from lit_qd.qd.emitters.base import Emitter, Results, Search
from lit_qd.qd.emitters.mixture import LEAST_SHARE, Mixture

SEARCH = Search(Archive(Grid(((0, 1),), (1,)), 1), None, None)


class Worth(Emitter):
    """Each child's one weight is what it will add."""

    def __init__(self, worth):
        super().__init__(SEARCH)
        self.worth = worth

    def ask(self, count):
        return torch.full((count, 1), self.worth)

    def tell(self, results):
        assert (results.genotype == self.worth).all()


def counts_after(mixture, generations):
    for _ in range(generations):
        children = mixture.ask(1000)
        mixture.tell(
            Results(children, children[:, 0], children, children[:, 0].long(), children[:, 0] > 0, children[:, 0])
        )
    return [count / 1000 for count in mixture.counts]


def test_shares_follow_recent_gains_and_come_back():
    idle = Worth(0.0)
    mixture = Mixture(SEARCH, [(idle, 0.6), (Worth(1.0), 0.2), (Worth(2.0), 0.2)], adaptive=True)
    assert counts_after(mixture, 1) == [0.6, 0.2, 0.2]
    assert counts_after(mixture, 20) == pytest.approx([LEAST_SHARE, 0.208, 0.772], abs=0.005)
    idle.worth = 4.0
    assert counts_after(mixture, 20)[0] > 0.8


@pytest.mark.parametrize(("worths", "adaptive"), [((0.0, 5.0), False), ((3.0, 3.0), True), ((0.0, 0.0), True)])
def test_without_a_reason_to_move_shares_stay(worths, adaptive):
    mixture = Mixture(SEARCH, list(zip(map(Worth, worths), (0.7, 0.3), strict=True)), adaptive)
    assert counts_after(mixture, 5) == pytest.approx([0.7, 0.3], abs=0.02)


def test_what_one_falls_short_by_is_shared_among_the_rest():
    short = Worth(1.0)
    short.may_fall_short, short.ask = True, lambda count: torch.ones(400, 1)
    assert counts_after(Mixture(SEARCH, [(short, 0.7), (Worth(1.0), 0.2), (Worth(1.0), 0.1)]), 1) == [0.4, 0.4, 0.2]
