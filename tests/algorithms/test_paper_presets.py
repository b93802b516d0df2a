from operator import attrgetter

import pytest

import lit_qd
from lit_qd.compose import options
from lit_qd.qd.cells import make_cells

EVERY = {"hidden": (64, 64), "batch_size": 512, "iso_sigma": 0.01, "line_sigma": 0.1}
MODEL = {
    "imagination.rounds": 100,
    "imagination.add_buffer": 512,
    "imagination.adaptive": False,
    "surrogate.hidden": (512, 512),
    "surrogate.members": 4,
    "surrogate.learning_rate": 0.001,
    "surrogate.batch_size": 512,
    "surrogate.max_steps": 2000,
    "surrogate.buffer_size": 4_000_000,
    "surrogate.refit_every": 25,
    "surrogate.patience": 10,
    "surrogate.loss": "nll",
    "surrogate.frequencies": 0,
    "surrogate.body_frame": False,
    "surrogate.decay": False,
}
CRITIC = {
    "critic.steps": 300,
    "critic.child_steps": 100,
    "critic.buffer_size": 1_000_000,
    "critic.hidden": (256, 256),
    "critic.learning_rate": 0.0003,
    "critic.child_learning_rate": 0.001,
    "critic.noise_clip": 0.5,
    "critic.policy_noise": 0.2,
    "critic.discount": 0.99,
    "critic.reward_scale": 1.0,
    "critic.batch_size": 256,
    "critic.child_batch_size": 256,
    "critic.tau": 0.005,
    "critic.saturation_cost": 0,
}
TABLE_2 = {
    "map_elites": EVERY,
    "pga_me": EVERY | CRITIC | {"p_mutation": 0.5},
    "da_qd": EVERY | MODEL,
    "gda_qd": EVERY | MODEL | CRITIC | {"p_model": 0.9, "gradient": "critic"},
}
TABLE_3 = {"point_maze": (250, 1_000_000), "ant_trap": (200, 1_000_000), "ant_maze": (500, 4_000_000)}


@pytest.mark.parametrize("task", TABLE_3)
@pytest.mark.parametrize("algorithm", TABLE_2)
def test_gda_qds_tables(algorithm, task):
    config = lit_qd.configure(f"paper/{algorithm}_{task}")
    assert (config.algorithm.name, config.task.name) == (algorithm, task)
    assert {key: attrgetter(key)(config.algorithm) for key in TABLE_2[algorithm]} == TABLE_2[algorithm]
    assert not config.standardise_observations
    assert (config.task.episode_length, config.budget.evaluations) == TABLE_3[task]
    assert make_cells(config.archive, ((0, 1), (0, 1))).count == 2500


@pytest.mark.parametrize("preset", [name for name in options("experiment") if name.startswith("paper/ddm")])
def test_ddm_as_published(preset):
    ddm = lit_qd.configure(preset).algorithm
    assert (ddm.name, ddm.members, ddm.beta, ddm.restarts) == ("ddm_published", 5, 0.1, False)


@pytest.mark.parametrize("preset", [name for name in options("experiment") if name.startswith("ddm")])
def test_other_presets_have_ddms_defaults(preset):
    ddm = lit_qd.configure(preset).algorithm
    assert ddm == type(ddm)(evaluation_episodes=ddm.evaluation_episodes)
