import pytest
import torch

import lit_qd
from tests.helpers import TINY, fit, module_for
from tests.training.support import stock_trainer

WIDE_TD3 = (*TINY["ddm_td3"], "learner.hidden=[64,64]")


@pytest.fixture
def has_bf16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)


@pytest.mark.parametrize(
    ("overrides", "precision"),
    [
        (WIDE_TD3, "bf16-mixed"),
        ((*TINY["pga_me"], "algorithm.critic.hidden=[64,64]"), "bf16-mixed"),
        ((*WIDE_TD3, "trainer.precision=32-true"), "32-true"),
        (TINY["ddm_td3"], "32-true"),
        ((*TINY["ddm_dqn"], "learner.hidden=[64,64]"), "32-true"),
    ],
)
def test_auto_takes_bf16_for_wide_critics(overrides, precision, has_bf16):
    assert module_for(*overrides).config.trainer.precision == precision


def test_it_is_settled_once_and_a_stock_trainer_follows_it(has_bf16, monkeypatch, tmp_path):
    whole = fit(*WIDE_TD3, "budget.iterations=3", out=tmp_path / "run")
    stock_trainer().fit(stock := module_for(*WIDE_TD3, "budget.iterations=3"))
    assert torch.equal(stock.learner.weights, whole.learner.weights)

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert lit_qd.resume(tmp_path / "run").config.trainer.precision == "bf16-mixed"
    plain = fit(*WIDE_TD3, "budget.iterations=3")
    assert plain.config.trainer.precision == "32-true"
    assert not torch.equal(plain.learner.weights, whole.learner.weights)
