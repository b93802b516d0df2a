import pytest

from lit_qd import InputError, configure
from lit_qd.config_files import options
from lit_qd.settings.base import Positive, Settings
from lit_qd.settings.checking import check_part
from lit_qd.settings.keys import GROUPS, choices

QD, DDM = "gda_qd_point_maze", "ddm_ppo_point_walls"


@pytest.mark.parametrize(
    "source, override, words",
    [
        (QD, "sede=1", "Unknown key sede. Did you mean seed?"),
        (QD, "algorithm.critic.stepz=1", "Did you mean algorithm.critic.steps?"),
        (QD, "batch_size=8", "Did you mean algorithm.batch_size?"),
        (DDM, "algorithm.learning_rate=0.1", "Did you mean learner.learning_rate?"),
        (QD, "trainer.max_steps=5", "budget"),
        (QD, "algorithm=gdaqd", "Unknown algorithm 'gdaqd'. Did you mean gda_qd?"),
        (QD, "seed", "Expected key=value"),
        (QD, "seed=abc", "seed: should be a valid integer"),
        (QD, "seed=true", "seed: should be a number"),
        (QD, "seed=1.5", "(got 1.5)"),
        (QD, "seed=[1", "seed, line 1"),
        (QD, "seed=2020-13-45", "seed: month"),
        (QD, "seed.x=1", "seed: should be a valid integer"),
        (QD, "algorithm.hidden=64", "algorithm.hidden: should be a list"),
        (QD, "algorithm.hidden=[8,0]", "algorithm.hidden: should be greater than or equal to 1 (got 0)"),
        (QD, "algorithm.p_model=2", "algorithm.p_model: should be less than or equal to 1 (got 2)"),
        (QD, "algorithm.iso_sigma=.nan", "finite"),
        (QD, "algorithm.critic=3", "algorithm.critic: should hold keys with values"),
        (QD, "budget=100", "budget: should hold keys with values"),
        (QD, "budget.evaluations=None", "budget: needs one of"),
        (QD, "budget.evaluations=0", "budget.evaluations: should be greater"),
        (QD, "trainer.devices=0", "trainer.devices: should be greater"),
        (QD, "trainer.devices=[0,0]", "trainer.devices: should name each GPU once"),
        (QD, "trainer.devices=7", "should be a multiple of 7"),
        (f"paper/{QD}", "task=frozen_lake_4x4", "needs continuous actions"),
        (QD, "learner=td3", "takes no learner"),
        (QD, "algorithm=ddm", "needs a learner"),
        (DDM, "learner=dqn", "learner=dqn needs discrete actions"),
        (DDM, "algorithm=diayn", "needs learner=sac"),
        (DDM, "algorithm.members=1", "algorithm.members: should be greater than or equal to 2"),
        (None, "task=ant", "No algorithm is chosen"),
        ("missing.yaml", "seed=0", "There is no file or preset named missing.yaml."),
        ("gda_qd_pointmaze", "seed=0", f"Did you mean {QD}?"),
    ],
)
def test_a_mistake_gets_one_short_line(source, override, words):
    with pytest.raises(InputError) as error:
        configure(source, override)
    assert words in str(error.value)
    assert "\n" not in str(error.value) and len(str(error.value)) < 250


def test_all_mistakes_are_reported_together():
    with pytest.raises(InputError, match=r"p_model.*\n.*seed"):
        configure(QD, "seed=-1", "algorithm.p_model=2")


@pytest.mark.parametrize("group", GROUPS)
def test_every_choice_has_its_group_file(group):
    """`python` only records a task that was given as an object."""
    assert set(choices(group)) - {"python"} <= set(options(group))


class Mine(Settings):
    rate: Positive = 0.1


@pytest.mark.parametrize("prefix", ["algorithm", "algorithm.emitter_settings"])
def test_a_users_own_settings_get_the_same_messages(prefix):
    assert check_part(Mine, {"rate": 2}, prefix).rate == 2
    with pytest.raises(InputError, match=f"^Unknown key {prefix}.rat. Did you mean {prefix}.rate\\?$"):
        check_part(Mine, {"rat": 2}, prefix)
    with pytest.raises(InputError, match=f"^{prefix}.rate: should be greater than 0"):
        check_part(Mine, {"rate": 0}, prefix)
    with pytest.raises(InputError, match=f"{prefix} takes no keys"):
        check_part(Settings, {"rate": 0}, prefix)
