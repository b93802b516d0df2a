"""A sensor's units change nothing."""

from statistics import mean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from lit_qd.learners.ppo import Ppo
from lit_qd.networks.moments import ObservationScaler
from lit_qd.networks.spaces import ObservationPart
from tests.algorithms.envs import WALK, true_return
from tests.helpers import TINY, fit, module_for

SENSORS = [{"shift": 1e4}, {"scale": 1e-6}, {"scale": [1e3, 1e-3], "shift": [0, 5]}]
ARCHIVES = ("algorithm.iso_sigma=0.1", "algorithm.batch_size=32", "budget.iterations=12")
MEMBERS = ("algorithm.members=2", "learner.learning_rate=1e-2", "learner.episodes=8", "budget.iterations=25")
CASES = {"map_elites": ARCHIVES, "gda_qd": ARCHIVES, "ddm_ppo": MEMBERS, "independent_td3": MEMBERS}


def trained(name, sensor, *more):
    own = [each for each in TINY[name] if not each.startswith("task")]
    return fit(*own, *WALK, *CASES[name], f"task.kwargs={sensor}", *more)


@pytest.mark.parametrize("name", CASES)
def test_scores_do_not_depend_on_units(name):
    def coverage(first, sensor):
        """Rounding sends a search down another path, so one seed's says little."""
        return mean(each.metrics["coverage"] for each in (first, *(trained(name, sensor, f"seed={n}") for n in (1, 2))))

    plain = trained(name, {})
    expected = plain.metrics["return_mean"] if "return_mean" in plain.metrics else coverage(plain, {})
    for sensor in SENSORS:
        module = trained(name, sensor)
        if "return_mean" in plain.metrics:
            assert module.metrics["return_mean"] == pytest.approx(expected, abs=0.4), sensor
        else:
            assert coverage(module, sensor) == pytest.approx(expected, rel=0.2), sensor
        best = module.policies().best()
        assert true_return(best, **sensor) == pytest.approx(best.fitness, abs=0.02)


@pytest.mark.parametrize("sensor", SENSORS)
def test_even_ppos_first_update_sees_scaled_observations(sensor, monkeypatch):
    seen, update = [], Ppo.update
    monkeypatch.setattr(Ppo, "update", lambda self, steps: seen.append(steps.observation) or update(self, steps))
    trained("ddm_ppo", sensor, "budget.iterations=1")
    assert 0.5 < seen[0].abs().max() < 10


def test_unstandardised_they_do():
    on, off = (trained("map_elites", SENSORS[0], f"standardise_observations={on}") for on in (True, False))
    assert off.metrics["coverage"] < 0.3 * on.metrics["coverage"]


@pytest.mark.parametrize("task", ["point_maze", "ant_trap"])
def test_a_position_takes_its_scale_from_the_descriptors_bounds(task):
    """Both already observe it in [-1, 1]. A random ant stays within a fiftieth of that."""
    scaled = module_for("algorithm=map_elites", f"task={task}", "task.episode_length=30").scaled
    assert scaled.mean[:2].tolist() == [0, 0] and scaled.std[:2].tolist() == [1, 1]


@given(st.sampled_from([1e-6, 1.0, 1e6]), st.sampled_from([0.0, 100.0]))
def test_a_scaler_bounds_rare_events_and_leaves_constants_alone(scale, shift):
    rows = torch.cat([torch.randn(5000, 1), torch.zeros(5000, 2)], dim=1)
    rows[0, 1] = 1
    scaled = ObservationScaler((ObservationPart((3,)),))
    for part in (scale * (rows + shift)).chunk(3):
        scaled.update(part)
    out = scaled(scale * (rows + shift))
    assert_close(out[:, 0], (rows[:, 0] - rows[:, 0].mean()) / rows[:, 0].std(), atol=1e-3, rtol=1e-3)
    assert out[0, 1] == pytest.approx(10, rel=1e-3) and not out[:, 2].any()
