import math

import pytest
import torch
from torch.testing import assert_close

from lit_qd.diversity.encoder import SelfAttention, TrajectoryEncoder
from lit_qd.diversity.sampling import heated_probabilities, heated_sample
from lit_qd.settings.population import PublishedEncoderSettings as EncoderSettings

ALL = torch.ones(1, 3, dtype=torch.bool)


def test_eq_4_known_answer():
    returns = torch.tensor([-math.log(3), 0, math.log(3)])  # sigmoids 1/4, 1/2, 3/4
    assert_close(heated_probabilities(returns, ALL, 1, standardise=False), torch.tensor([[1, 2, 3]]) / 6)
    assert_close(heated_probabilities(returns, ALL, 0.5, standardise=False), torch.tensor([[1, 4, 9]]) / 14)


def test_a_member_draws_only_its_own_episodes_and_equal_returns_evenly():
    own = torch.tensor([[True, True, False], [False, False, True]])
    expected = torch.tensor([[0.5, 0.5, 0], [0, 0, 1]])
    assert_close(heated_probabilities(torch.tensor([-1e4, -1e4, 7]), own, 1e-3), expected)


def test_a_lower_temperature_raises_the_sampled_return():
    returns, own = 3000 + 500 * torch.randn(50), torch.ones(1, 50, dtype=torch.bool)

    def mean(temperature, standardise=True):
        return returns[heated_sample(returns, own, 20_000, temperature, standardise)].mean()

    assert mean(0.1) > mean(1) + 100 > mean(10) + 200
    assert mean(0.1, standardise=False) == pytest.approx(returns.mean(), abs=15)  # the raw sigmoid is saturated


def test_eq_7_known_answer():
    encoder = TrajectoryEncoder(2, 2, EncoderSettings())
    encoder.classifier = torch.nn.Identity()
    chances = torch.tensor([[[0.9, 0.1], [0.4, 0.6]], [[0.2, 0.8], [0.3, 0.7]]])  # [members, episodes, members]
    loss, accuracy = encoder.pseudo_task(chances.log())
    assert float(loss) == pytest.approx(-math.log(0.9 * 0.4 * 0.8 * 0.7) / 4)
    assert accuracy == 0.75


def test_eq_5_equals_torchs_attention():
    encoder = TrajectoryEncoder(3, 2, EncoderSettings(tokens=6))
    ours, reference = encoder.layers[0], torch.nn.MultiheadAttention(16, 2, batch_first=True)
    reference.in_proj_weight, reference.in_proj_bias, reference.out_proj = (
        ours.project.weight,
        ours.project.bias,
        ours.output,
    )
    tokens = torch.randn(4, 6, 3)
    omega = encoder.embed(tokens)
    normed = ours.norm(omega + encoder.position)
    expected = (reference(normed, normed, normed)[0] + omega).mean(1)
    assert_close(encoder(tokens, torch.ones(4, 6, dtype=torch.bool)), expected)


@pytest.mark.learning
def test_separates_members_whose_episodes_differ_only_in_order():
    orders = torch.stack([torch.arange(8), torch.arange(8).flip(0), torch.arange(8).roll(4)])
    steps, mask = torch.randn(8, 4), torch.ones(3, 8, 8, dtype=torch.bool)

    def accuracy(positions):
        settings = EncoderSettings(tokens=8, learning_rate=0.01)
        encoder = TrajectoryEncoder(4, 3, settings)
        encoder.position *= positions
        for _ in range(150):
            tokens = (steps + 0.05 * torch.randn(8, 8, 4))[:, orders].transpose(0, 1)  # [members, episodes, time, 4]
            loss, accuracy = encoder.pseudo_task(encoder(tokens, mask))
            encoder.optimiser.step(loss)
        return accuracy

    assert accuracy(positions=1) == 1
    assert accuracy(positions=0) < 0.5


def test_padding_does_not_reach_the_embedding():
    encoder, tokens = TrajectoryEncoder(3, 4, EncoderSettings()), torch.randn(1, 9, 3)
    padded = encoder(tokens, torch.arange(9).unsqueeze(0) < 5)
    assert_close(padded, encoder(tokens[:, :5], torch.ones(1, 5, dtype=torch.bool)))


def test_without_a_mask_no_step_sees_a_later_one():
    attention, x = SelfAttention(16, 2), torch.randn(3, 5, 16)
    assert_close(attention(x, None)[:, :3], attention(x[:, :3], None))


def test_the_attention_layer_equals_torchs():
    ours, stock = SelfAttention(16, 2), torch.nn.MultiheadAttention(16, 2, batch_first=True)
    stock.in_proj_weight, stock.in_proj_bias, stock.out_proj = ours.project.weight, ours.project.bias, ours.output
    x, mask = torch.randn(3, 5, 16), torch.arange(5) < torch.tensor([[1], [3], [5]])
    assert_close(ours(x, mask), stock(*[ours.norm(x)] * 3, key_padding_mask=~mask)[0])
