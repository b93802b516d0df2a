import pytest
import torch
from torch.testing import assert_close

import lit_qd
from lit_qd.collection.rollout import Rollout
from lit_qd.errors import InputError
from lit_qd.tasks.env import TaskEnv
from tests.helpers import TINY, fit, module_for
from tests.tasks.support import player, task_of

OWN = "tests.tasks.history_envs"
CORNERS = {"id": f"{OWN}:Corners-v0"}
BOTH = {"episode_reward": f"{OWN}.furthest", "descriptor": {"episode_function": f"{OWN}.extent"}}


def played_by(task, step=None):
    play = player(task)
    return Rollout(task, play.actor, step)(play.actor.mlp.initial(6, gain=3), 2)


def assert_follows_the_functions(task, played):
    seen = task.raw_observation(played.state)
    assert_close(played.fitness, seen[..., 0].amax(-1))
    assert_close(played.descriptor, seen[..., :2].amax(2) - seen[..., :2].amin(2))
    paid = torch.arange(played.reward.shape[-1]) == played.length.unsqueeze(-1) - 1
    assert_close(played.reward, paid * played.fitness.unsqueeze(-1))
    assert played.terminated.all()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("point_walls", {"memory": True}),
        ("hopper", {"episode_length": 30}),
        ("gymnasium", CORNERS),
        ("custom", {"factory": "tests.tasks.own_tasks.Slide"}),
    ],
)
def test_they_give_the_return_and_the_descriptor_on_every_kind_of_task(name, settings):
    task = task_of(name, **settings, **BOTH)
    assert_follows_the_functions(task, played_by(task))
    assert task.descriptor_names == ("extent[0]", "extent[1]")


def test_they_hold_in_imagination():
    task = task_of("point_maze", episode_length=10, **BOTH)
    assert_follows_the_functions(task, played_by(task, lambda state, action: state - action / 3))


def test_they_read_info_and_the_environments_own_actions():
    task = task_of(
        "gymnasium", **CORNERS, episode_info=["speed", "place"], descriptor={"episode_function": f"{OWN}.effort"}
    )
    played = played_by(task)
    assert_close(
        played.descriptor, torch.stack([played.action.norm(dim=-1).sum(-1), played.state[:, :, -1, 1]], dim=-1)
    )
    task = task_of(
        "gymnasium", id="Pendulum-v1", episode_length=3, descriptor={"episode_function": f"{OWN}.first_actions"}
    )
    played = played_by(task)
    assert_close(played.descriptor[..., 0], 2 * played.action[:, :, 0, 0])


def test_a_stock_torchrl_loop_is_paid_the_same():
    batch = TaskEnv(task_of("point_maze", episode_length=4, **BOTH), 3).rollout(8, break_when_any_done=False)
    for start in (0, 4):
        steps = batch[:, start : start + 4]
        furthest = torch.maximum(steps["observation"], steps["next", "observation"])[..., 0].amax(1)
        assert_close(steps["next", "reward"][..., 0], torch.nn.functional.pad(furthest.unsqueeze(1), (3, 0)))


@pytest.mark.parametrize("name", ["gda_qd", "gda_qd_critic", "pga_me", "ddm_ppo", "qd_rl_td3"])
def test_algorithms_label_their_policies_by_them(name):
    descriptor = f"task.descriptor={{episode_function: {OWN}.extent, bounds: [[0, 3], [0, 3]], names: [wide, high]}}"
    module = fit(
        *TINY[name], f"task.episode_reward={OWN}.furthest", descriptor, "task.memory=true", "budget.iterations=3"
    )
    rows, paths = module.policies().table(), module.policies().paths
    assert_close(torch.tensor([row["fitness"] for row in rows]), paths[..., 0].amax(1))
    assert_close(torch.tensor([row["high"] for row in rows]), paths[..., 1].amax(1) - paths[..., 1].amin(1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"episode_reward": f"{OWN}.raising"}, "(?s)task.episode_reward.*raised.*IndexError"),
        ({"episode_reward": f"{OWN}.extent"}, r"shape \(2,\).*one number"),
        ({"episode_reward": f"{OWN}.nothing"}, "gave None"),
        ({"episode_reward": f"{OWN}.random_number"}, "two results"),
        ({"episode_reward": f"{OWN}.absent"}, "Cannot import"),
        ({"descriptor": {"episode_function": f"{OWN}.every_step"}}, "episode_function.*shape"),
        ({"descriptor": {"episode_function": f"{OWN}.growing"}}, "for every episode"),
        ({"descriptor": {"episode_function": f"{OWN}.effort"}}, "task.episode_info"),
        ({"descriptor": {"episode_function": f"{OWN}.extent", "bounds": [[0, 1]]}}, "has 1 .* has 2"),
        ({"episode_info": ["sped"]}, "sped.*'speed'"),
    ],
)
def test_the_probe_refuses_a_faulty_function(settings, message):
    with pytest.raises(InputError, match=message):
        task_of("gymnasium", **CORNERS, **settings)


def test_a_run_that_names_one_needs_trust(tmp_path):
    fit(*TINY["map_elites"], f"task.episode_reward={OWN}.furthest", "budget.iterations=1", out=tmp_path / "run")
    with pytest.raises(InputError, match=r"furthest.*--trust"):
        lit_qd.resume(tmp_path / "run")
    described = lit_qd.configure(None, *TINY["map_elites"], f"task.descriptor.episode_function={OWN}.extent")
    assert described.user_code == [f"{OWN}.extent"]


def test_a_built_in_descriptor_is_renamed_or_replaced_by_observations():
    renamed = module_for(*TINY["map_elites"], "task.descriptor.names=[east, north]").task
    assert (renamed.descriptor_names, renamed.descriptor_bounds) == (("east", "north"), ((-1, 1), (-1, 1)))
    task = task_of("hopper", episode_length=5, descriptor={"observation": [5], "reduce": "mean"})
    played = played_by(task)
    assert_close(played.descriptor[..., 0], task.observe(played.state)[:, :, 1:, 5].mean(-1))
    with pytest.raises(InputError, match="at most one of observation, episode_function"):
        module_for(*TINY["map_elites"], "task.descriptor.info=[x]")
    with pytest.raises(InputError, match=r"Did you mean task\.descriptor\.names"):
        module_for("algorithm=map_elites", "task=hopper", "task.descriptor.name=[x]")
