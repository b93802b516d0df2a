import pytest
import torch

import lit_qd
from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from tests.algorithms.own_parts import Drifting, Hotter
from tests.helpers import TINY, fit, module_for, train
from tests.training.support import PLAIN, differences, outcome, start_ranks, statuses

HERE = "tests.algorithms.own_parts"
EMITTER = (f"algorithm.emitter={HERE}.Drifting", "algorithm.emitter_settings.sigma=0.2")
OWN = {
    **{name: (*TINY[name], *EMITTER) for name in ("map_elites", "gda_qd")},
    "subclass": (*TINY["ddm_ppo"][1:], "algorithm=custom", f"algorithm.factory={HERE}.Hotter", "algorithm.gain=3"),
}


@pytest.mark.parametrize("name", OWN)
def test_they_resume_as_themselves_bit_for_bit(name, tmp_path):
    overrides = (*OWN[name], "horizon.iterations=6")
    fit(*overrides, "budget.iterations=6", out=tmp_path / "whole")
    fit(*overrides, "budget.iterations=3", out=tmp_path / "parts")
    with pytest.raises(InputError, match=HERE):
        lit_qd.resume(tmp_path / "parts")
    train(lit_qd.resume(tmp_path / "parts", "budget.iterations=6", trust=True))
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")


def _state_after_training(overrides, folder):
    module = fit(*overrides, *PLAIN, "budget.iterations=4", "trainer.devices=2")
    torch.save(module.state_dict(), folder / f"{module.trainer.global_rank}.pt")


@pytest.mark.parametrize("name", [*OWN, "cma_mae"])
def test_their_state_is_the_same_on_two_ranks(name, tmp_path):
    ranks = start_ranks(_state_after_training, OWN.get(name) or TINY[name], tmp_path, log=tmp_path / "log")
    assert statuses(*ranks) == [0, 0], (tmp_path / "log").read_text()
    states = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert not [path for path in differences(*states) if "metrics" not in str(path)]


def test_classes_from_python_are_recorded_with_their_defaults(tmp_path):
    config = lit_qd.configure(None, *TINY["map_elites"], *PLAIN, "budget.iterations=2")
    metrics = train(lit_qd.build(config, tmp_path / "emitter", emitter=Drifting)).metrics
    assert metrics["children_drifting"] == 16 and metrics["scale"] > 0
    assert RunFolder(tmp_path / "emitter").config().algorithm.emitter_settings == {"sigma": 0.1}

    config = lit_qd.configure(None, *TINY["ddm_ppo"], *PLAIN, "algorithm.beta=0.3", "budget.iterations=2")
    train(lit_qd.build(config, tmp_path / "algorithm", algorithm=Hotter))
    resumed = lit_qd.resume(tmp_path / "algorithm", trust=True)
    assert (type(resumed), resumed.settings.beta, resumed.config.algorithm.gain, resumed.calls) == (Hotter, 0.3, 2, 2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ((*OWN["map_elites"], "algorithm.emitter_settings.sigm=1"), "Did you mean algorithm.emitter_settings.sigma"),
        ((*OWN["subclass"], "algorithm.gian=1"), "Did you mean algorithm.gain"),
        ((*OWN["subclass"], "algorithm.beta=7"), "algorithm.beta: should be less"),
        ((*TINY["map_elites"], "algorithm.emitter=pathlib.Path"), "not a subclass of lit_qd.Emitter"),
        (("algorithm=custom", f"algorithm.factory={HERE}.Hotter", "task=point_maze"), "needs a learner"),
        ((*TINY["map_elites"], f"algorithm.emitter={HERE}.Short"), r"Short.ask\(16\) should give"),
        ((*TINY["map_elites"], f"algorithm.emitter={HERE}.Shadowing"), "self.children, which is a method"),
        ((*TINY["map_elites"], f"algorithm.emitter={HERE}.Talkative"), "The metric gains should be one number"),
        ((*TINY["pga_me"], f"algorithm.emitter={HERE}.Short"), r"Short.ask\(8\) should give"),
    ],
)
def test_mistakes_are_named(overrides, message):
    with pytest.raises(InputError, match=message):
        fit(*overrides, "budget.iterations=2")


def test_state_that_no_checkpoint_could_hold_is_refused_before_training():
    with pytest.raises(InputError, match=r"deque in Hoarding\.queue"):
        module_for(*TINY["map_elites"], f"algorithm.emitter={HERE}.Hoarding")
