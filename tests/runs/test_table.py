import pytest

import lit_qd
from lit_qd.errors import InputError
from tests.helpers import fit, module_for

PENDULUM = (
    "algorithm=map_elites",
    "algorithm.batch_size=8",
    "algorithm.hidden=[4]",
    "archive.replays=0",
    "budget.iterations=1",
    "task=gymnasium",
    "task.id=Pendulum-v1",
    "task.episode_length=3",
    "task.descriptor={observation: [0, 2], bounds: [[-1, 1], [-8, 8]]}",
)


@pytest.mark.filterwarnings("ignore:The task is noisy")
def test_the_table_has_each_policys_label_under_the_axes_names(tmp_path):
    fit(*PENDULUM, "task.descriptor.names=[height, fitness]", out=tmp_path / "run")
    policies = lit_qd.load(tmp_path / "run")
    assert policies.descriptor_names == ("height", "fitness")
    found = [(row["member"], row["fitness"], row["height"], row["fitness (descriptor 1)"]) for row in policies.table()]
    assert found == [(member, each.fitness, *each.descriptor) for member, each in enumerate(policies)]


def test_axes_are_named_after_their_source_unless_each_is_given_a_name():
    assert module_for(*PENDULUM).task.descriptor_names == ("final observation[0]", "final observation[2]")
    with pytest.raises(InputError, match="1 names"):
        module_for(*PENDULUM, "task.descriptor.names=[height]")
