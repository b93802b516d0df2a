import gymnasium
import pytest
import torch
from pydantic import ValidationError
from torch.testing import assert_close

from tests.tasks.support import SETTINGS, play, random_actions, task_of

LAKES = ["frozen_lake_4x4", "frozen_lake_5x5", "frozen_lake_8x8"]


@pytest.mark.parametrize("slippery", [False, True])
@pytest.mark.parametrize("settings", [{"name": name} for name in LAKES] + [{"name": LAKES[0], "map": "FHG FSF"}])
def test_every_move_from_every_cell_follows_gymnasium(settings, slippery):
    task, rows = task_of(**settings, slippery=slippery), SETTINGS.validate_python(settings).map
    env = gymnasium.make("FrozenLake-v1", desc=rows, is_slippery=slippery)
    assert task.observe(task.reset(1)).argmax() == env.reset()[0]
    assert task.episode_length == env.spec.max_episode_steps
    for cell, letter in enumerate("".join(rows)):
        for choice in range(4 if letter in "SF" else 0):
            state = torch.tensor(divmod(cell, len(rows[0]))).float().expand(1000, 2)
            action = torch.eye(4)[choice].expand(1000, 4)
            after = task.transition(state, action)
            observed, chances = task.observe(after), torch.zeros(task.observation_size)
            for chance, target, reward, terminated in env.unwrapped.P[cell][choice]:
                chances[target] += chance
                landed = observed[:, target] == 1
                assert (task.reward(state, action, after)[landed] == reward).all()
                assert (task.terminated(after)[landed] == terminated).all()
            assert_close(observed.mean(0), chances, atol=0.07 * slippery, rtol=0)


@pytest.mark.parametrize(
    ("name", "holes", "chance"), list(zip(LAKES, [4, 10, 28], [1.4e-2, 1.3e-3, 1.2e-4], strict=True))
)
def test_the_maps_are_as_hard_as_documented(name, holes, chance):
    task = task_of(name)
    states = torch.cartesian_prod(torch.arange(task.height), torch.arange(task.width)).float()
    moves = sum(task.observe(task.transition(states, action.expand(len(states), 4))) for action in torch.eye(4)) / 4
    moves = torch.where(task.terminated(states)[:, None], torch.eye(len(states)), moves)
    assert float(torch.matrix_power(moves, 100)[0, -1]) == pytest.approx(chance, rel=0.05)
    assert len(task.layout()["holes"]) == holes


def test_routes_erase_loops():
    task = task_of("frozen_lake_4x4")
    direct, dithering, other = "DDRDRRLLLLLL", "RLLDUDDRDRRL", "RRDDDRLLLLLL"
    choices = torch.tensor([["LDRU".index(move) for move in walk] for walk in (direct, dithering, other)])
    episodes = play(task, torch.eye(4)[choices.T])
    assert episodes["fitness"].tolist() == [1, 1, 1]
    assert task.routes(episodes["state"]) == ["0-4-8-9-13-14-15"] * 2 + ["0-1-2-6-10-14-15"]


def test_imagined_states_land_on_cells():
    imagined = torch.tensor([[-3, 1.4], [2.6, 9]])
    assert task_of("frozen_lake_4x4").constrain(imagined).tolist() == [[0, 1], [3, 3]]


def test_a_nan_action_fails_its_episode_alone():
    task = task_of("frozen_lake_4x4")
    actions = random_actions(task, 3, 2)
    actions[0, 0] = torch.nan
    assert play(task, actions)["fitness"].isnan().tolist() == [True, False]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["SX", "FG"], "'X'"),
        (["SFF", "FG"], "one length"),
        (["SS", "FG"], "one start"),
        (["SF"], "goal"),
        ([], "start"),
    ],
)
def test_a_bad_map_is_refused(rows, message):
    with pytest.raises(ValidationError, match=message):
        task_of("frozen_lake_4x4", map=rows)
