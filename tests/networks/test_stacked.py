import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from lit_qd.networks.actor import Actor
from lit_qd.networks.adam import Adam
from lit_qd.networks.label import Label
from lit_qd.networks.moments import ObservationScaler, RunningMoments, standardised
from lit_qd.networks.policy import Policy
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.networks.stacked import StackedMLP

sizes = st.lists(st.sampled_from([1, 3, 16, 20]), min_size=2, max_size=4).map(tuple)


@given(sizes, st.sampled_from(["relu", "tanh"]), st.sampled_from([(3, 4), (2, 20), (40, 1)]))
def test_each_row_acts_as_an_ordinary_network(sizes, activation, shape):
    mlp = StackedMLP(sizes, activation)
    weights, inputs = 0.3 * torch.randn(shape[0], mlp.parameter_count), torch.randn(*shape, sizes[0])
    with torch.no_grad():  # with one row each, this is the rollout's fast path
        outputs = mlp.forward(mlp.packed(mlp.layers(weights)), inputs)
    for row in (0, shape[0] - 1):
        policy = Policy(mlp, weights[row], (ObservationPart(sizes[:1]),), ActionSpace(sizes[-1]), Label())
        assert_close(outputs[row], policy.network(inputs[row]), atol=1e-5, rtol=1e-5)


@given(sizes)
def test_folding_a_normaliser_into_the_weights_changes_nothing(sizes):
    mlp = StackedMLP(sizes)
    weights, inputs = mlp.initial(2), torch.randn(2, 5, sizes[0])
    mean, std = torch.randn(sizes[0]), torch.rand(sizes[0]) + 0.5
    scaled = ObservationScaler((ObservationPart(sizes[:1]),))
    scaled.mean, scaled.std = mean, std
    folded = Actor(mlp, scaled=scaled).on_raw(weights)
    assert_close(mlp(folded, inputs), mlp(weights, (inputs - mean) / std), atol=1e-4, rtol=1e-4)
    assert torch.equal(StackedMLP.join(mlp.layers(weights)), weights)


@given(sizes, st.sampled_from(["relu", "tanh"]))
def test_gradients_are_an_ordinary_networks(sizes, activation):
    mlp = StackedMLP(sizes, activation)
    weights, inputs = mlp.initial(2).requires_grad_(), torch.randn(2, 20, sizes[0], requires_grad=True)
    plain = inputs
    for index, (weight, bias) in enumerate(mlp.layers(weights)):
        plain = (getattr(torch, activation)(plain) if index else plain) @ weight + bias
    along = torch.randn_like(plain)
    ours, theirs = (torch.autograd.grad(output, (weights, inputs), along) for output in (mlp(weights, inputs), plain))
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@given(sizes)
def test_the_input_slope_is_autograds(sizes):
    mlp = StackedMLP((*sizes[:-1], 1))
    weights, inputs = torch.randn(2, mlp.parameter_count), torch.randn(2, 20, sizes[0], requires_grad=True)
    expected = torch.autograd.grad(mlp(weights, inputs).sum(), inputs)[0]
    assert_close(mlp.input_slope(mlp.layers(weights), inputs.detach()), expected, atol=1e-4, rtol=1e-4)


def test_adam_equals_torchs():
    ours, theirs = (torch.arange(6.0).view(2, 3).requires_grad_() for _ in range(2))
    adam, reference = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.1)
    for _ in range(5):
        adam.step(ours.sin().sum())
        reference.zero_grad()
        theirs.sin().sum().backward()
        reference.step()
    assert_close(ours, theirs)


def test_one_members_huge_gradient_does_not_shrink_anothers():
    weights = torch.zeros(2, 1, requires_grad=True)
    adam = Adam([weights], 0.1, max_norm=1.0)
    adam.descend([torch.tensor([[1e6], [0.5]])])
    assert_close(adam.mean0, torch.tensor([[0.1], [0.05]]))


def test_running_moments_cover_all_batches():
    rows, moments = 3 * torch.randn(100, 2) + 1000, RunningMoments(2)
    for part in rows.split(30):
        moments.update(part)
    assert_close(moments.mean, rows.mean(0))
    assert_close(moments.std, rows.std(0, correction=0))


def test_standardising_ignores_masked_entries_and_gives_equal_values_zero():
    values = torch.tensor([[1.0, 3.0, torch.nan], [0.1, 0.1, 0.1]])
    assert_close(standardised(values, values.isfinite()), torch.tensor([[-1.0, 1, 0], [0, 0, 0]]))
