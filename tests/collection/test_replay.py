import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torchrl.data import ReplayBuffer, SamplerWithoutReplacement

from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.replay import Replay
from lit_qd.errors import RunError
from tests.helpers import TINY, fit
from tests.toy_tasks import Corridor, random_episodes

CPU = torch.device("cpu")
endings = st.lists(st.integers(1, 14), min_size=1, max_size=6)


def stored(replay):
    return replay.at(torch.arange(len(replay)))


@given(endings)
def test_only_live_steps_of_one_episode_are_stored(endings):
    """A time limit continues, and an ending does not, even on the limit's step."""
    task = Corridor(12, endings)
    replay = Replay(task, 100)
    replay.add(random_episodes(task, len(endings)))
    steps = stored(replay)
    assert steps.state.tolist() == [[step, end] for end in endings for step in range(min(end, 12))]
    assert torch.equal(steps.next_state, steps.state + torch.tensor([1, 0]))
    assert torch.equal(steps.continues == 0, steps.next_state[:, 0] == steps.next_state[:, 1])


def test_the_oldest_rows_go_first():
    replay = Replay(Corridor(4, [9]), 10)
    for tag in (11, 12, 13):
        replay.add(random_episodes(Corridor(4, [tag]), 1))
    kept = sorted((tag, step) for step, tag in stored(replay).state.tolist())
    assert kept == [(11, 2), (11, 3), *((tag, step) for tag in (12, 13) for step in range(4))]
    assert replay.sample(200, newest=4).state[:, 1].unique().tolist() == [13]


def test_a_batch_larger_than_the_buffer_leaves_rows_of_all_policies():
    task = Corridor(100, [101, 102, 103, 104, 105])
    replay = Replay(task, 100)
    replay.add(random_episodes(task, 5))
    assert len(replay) == 100
    assert stored(replay).state[:, 1].unique(return_counts=True)[1].ge(10).tolist() == [True] * 5


def test_a_failed_episode_leaves_nothing():
    task = Corridor(5, [3, torch.nan, 2])
    replay = EpisodeReplay(task, 100, 3)
    replay.add(random_episodes(task, 3))
    assert len(replay) == 5
    assert replay.rows.isfinite().all()
    assert replay.stored.member.tolist() == [0, 2]


@given(endings, st.integers(1, 5), st.integers(1, 4))
def test_windows_sum_rewards_inside_one_episode_even_after_the_ring_wraps(endings, steps, batches):
    task, discount = Corridor(12, endings), 0.5
    replay = EpisodeReplay(task, 12 * len(endings) + 1, len(endings))
    for _ in range(batches):
        replay.add(random_episodes(task, len(endings)))
    window, _, share = replay.windows(replay.newest(999), (2, len(endings), 30), steps, discount)
    time, end = window.state.unbind(-1)
    span = (end.clamp(max=12) - time).clamp(max=steps)
    assert_close(window.next_state, torch.stack([time + span, end], dim=-1))
    assert_close(window.reward, (1 - discount**span) / (1 - discount))
    assert_close(window.continues, discount**span * (time + span < end))
    assert_close(share, window.reward / end.clamp(max=12))


@pytest.mark.parametrize(("own_share", "expected"), [(0, 0.25), (0.6, 0.7), (1, 1)])
def test_own_share_tilts_a_members_minibatch(own_share, expected):
    task = Corridor(10, [11, 12, 13, 14])
    replay = EpisodeReplay(task, 100, 4)
    replay.add(random_episodes(task, 4))
    tags = replay.windows(replay.newest(4), (10, 4, 200), 1, 0.9, own_share).transitions.state[..., 1]
    assert (tags == task.endings.unsqueeze(1)).float().mean() == pytest.approx(expected, abs=0.02)


def test_striding_keeps_short_episodes_whole_and_long_ones_ends():
    task = Corridor(12, [3, 12])
    replay = EpisodeReplay(task, 100, 2)
    replay.add(random_episodes(task, 2))
    steps, mask = replay.strided(torch.arange(2), 4)
    assert steps.state[..., 0][mask].tolist() == [0, 1, 2, 2, 5, 8, 11]


def test_a_batch_in_which_every_episode_failed_leaves_the_buffer_usable():
    good, failing = Corridor(5, [3, 2]), Corridor(5, [torch.nan])
    replay = EpisodeReplay(good, 100, 2)
    replay.add(random_episodes(failing, 2))
    with pytest.raises(RunError, match="empty"):
        replay.sample(4)
    replay.load_state_dict(replay.state_dict(), CPU)
    for task, fresh in ((good, 2), (failing, 0)):
        replay.add(random_episodes(task, 2))
        assert (replay.fresh, len(replay.newest(replay.fresh)), len(replay)) == (fresh, fresh, 5)
    tags = replay.windows(replay.newest(9), (1, 2, 50), 2, 0.9).transitions.state[..., 1]
    assert tags.unique().tolist() == [2, 3]


def test_the_split_holds_out_every_tenth_row():
    task = Corridor(40, [41])
    replay = Replay(task, 100)
    replay.add(random_episodes(task, 1))
    held_out, others = (replay.sample_split((2, 500), 3, flag).state[..., 0].unique() for flag in (True, False))
    assert held_out.tolist() == [3, 13, 23, 33]
    assert others.tolist() == [row for row in range(40) if row % 10 != 3]


def test_a_stock_sampler_can_draw():
    task = Corridor(6, [7])
    replay = Replay(task, 100)
    replay.add(random_episodes(task, 1))
    steps, _ = replay.draw(SamplerWithoutReplacement(), (2, 3))
    assert sorted(steps.state[..., 0].flatten().tolist()) == list(range(6))


@pytest.mark.parametrize(
    "name",
    ["pga_me", "da_qd", "gda_qd", "diayn", "smerl", "ddm_ppo", "dvd_ppo", "p3s_td3", "qd_rl_dqn", "independent_sac"],
)
def test_minibatches_come_from_torchrl(name, monkeypatch):
    def refuse(*_, **__):
        raise LookupError("no minibatch")

    monkeypatch.setattr(ReplayBuffer, "sample", refuse)
    with pytest.raises(LookupError, match="no minibatch"):
        fit(*TINY[name], "budget.iterations=3")
