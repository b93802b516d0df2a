import torch
from torch.testing import assert_close

import lit_qd
from lit_qd.population.shelf import Shelf, choose
from tests.helpers import TINY, fit


def chosen(places, fitness, short_of_time):
    places = torch.tensor(places)
    return choose((places - places.unsqueeze(1)).abs(), torch.tensor(fitness), 0.0, 0.9, torch.tensor(short_of_time))


def test_another_way_comes_before_a_far_variant_of_the_same_one():
    places = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0, -0.5, -0.6]
    assert chosen(places, [100, 99, 98, 97, 96, 95, 92, 93.0], [False, False]) == [0, 7]


def test_a_poor_way_is_dropped_unless_it_was_short_of_time():
    places, fitness = [0.0, 5.0, 9.0, 0.1, 0.3], [100, 70, 40, 95, 94.0]
    assert sorted(chosen(places, fitness, [False] * 3)) == [0, 3, 4]
    assert chosen(places, fitness, [True] * 3)[:2] == [0, 1]
    assert 2 not in chosen(places, fitness, [True] * 3)


def test_members_fill_up_best_first_and_keep_their_places():
    assert chosen([0.0, 0.1, 0.2, 0.3], [torch.nan, 10, 20, 100], [False] * 3) == [3, 1, 2]


def test_a_full_shelf_drops_the_worse_of_the_two_nearest():
    features, shelf = fit(*TINY["ddm_ppo"], "budget.iterations=1", "algorithm.encoder.steps=0").features, Shelf(2)
    shelf.size, places = 3, torch.tensor([0, 0.1, 3, 6, 9])
    outlines = places.view(5, 1, 1).expand(5, 4, features.size)
    shelf.add(places.unsqueeze(1), torch.tensor([5.0, 6, 4, 3, 0]), outlines, 1.0, features)
    assert_close(shelf.weights[:, 0], torch.tensor([0.1, 3, 6]))


def test_a_run_hands_over_a_policy_that_its_members_have_lost_with_true_labels(tmp_path):
    module = fit(*TINY["dvd_ppo"], "learner.learning_rate=0.01", "budget.iterations=15", out=tmp_path / "run")
    best = float(module.shelf.fitness.max())
    module.learner.adopt(torch.zeros_like(module.learner.weights))
    module.learner.scaled.mean += 3
    assert module.label_policies(print)["return_best"] >= best - 1e-3 > -10

    policies = lit_qd.load(tmp_path / "run")
    played = type(module.play)(module.task, type(module.play.actor)(policies.header.mlp))(policies.weights)
    assert_close(played.fitness[:, 0], policies.fitness)
