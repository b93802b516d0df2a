import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from lit_qd.learners.ranking import favouring_the_best, ranked_returns


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=8), st.integers(0, 7))
def test_only_the_order_of_the_sound_returns_counts(returns, place):
    reward, place = torch.tensor(returns).float().view(1, -1, 1), min(place, len(returns))
    plain = ranked_returns(reward, 1, torch.ones(1, len(returns), dtype=torch.bool))
    with_failure = torch.cat([reward[:, :place], torch.full((1, 1, 1), torch.nan), reward[:, place:]], dim=1) ** 3
    sound = with_failure[..., 0].isfinite()
    ranked = ranked_returns(with_failure, 1, sound)
    assert_close(ranked[sound], plain[0])
    assert ranked[~sound] == 0


def test_a_discount_ranks_the_earlier_of_equal_rewards_higher():
    reward, sound = torch.tensor([[[0.0, 1], [1, 0]]]), torch.ones(1, 2, dtype=torch.bool)
    assert ranked_returns(reward, 0.9, sound).tolist() == [[-1, 1]]
    assert ranked_returns(reward, 1, sound).tolist() == [[0, 0]]


def test_a_low_temperature_tells_only_the_best_from_the_rest():
    scores, sound = torch.arange(5.0).unsqueeze(0), torch.ones(1, 5, dtype=torch.bool)
    assert_close(favouring_the_best(scores, 0.01, sound), torch.tensor([[-0.5, -0.5, -0.5, -0.5, 2]]))
    assert_close(favouring_the_best(scores, 1000, sound), (scores - 2) / 2**0.5, atol=0.01, rtol=0)
