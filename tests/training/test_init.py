"""`init`: a run that starts from another's policies, or from a network that was trained elsewhere."""

import json
import shutil
import zipfile
from functools import cache

import gymnasium
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import lit_qd
from lit_qd.algorithms.map_elites import MapElites
from lit_qd.qd.emitters.surrogate_gradient import SurrogateGradient
from lit_qd.training.source import read_source
from tests.helpers import TINY, fit, module_for, part, train
from tests.reports.support import cli


class Slider(gymnasium.Env):
    """Observations far from 0, and actions whose bounds are neither alike nor centred."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,))
    action_space = gymnasium.spaces.Box(np.float32([-0.5, 0]), np.float32([0.1, 2]))

    def reset(self, *, seed=None, options=None):
        self.place = np.float32([5, -3, 0.01])
        return self.place, {}

    def step(self, action):
        self.place = self.place + np.float32([*action, 0.001])
        return self.place, float(action.sum()), False, False, {}


gymnasium.register("Slider-v0", Slider, max_episode_steps=4)
SLIDER = ("task=gymnasium", "task.id=Slider-v0", "task.descriptor={observation: [0, 1], bounds: [[2, 10], [-4, 6]]}")
ELITES = ("algorithm=map_elites", "algorithm.batch_size=8", "algorithm.hidden=[8]", *SLIDER)
LOW, HIGH = map(torch.from_numpy, (Slider.action_space.low, Slider.action_space.high))
ONCE = "budget.iterations=1"


def members(learner):
    return (f"learner={learner}", "algorithm=independent", "algorithm.members=2", "learner.hidden=[8]", *SLIDER)


def mlp(activation, *last):
    return nn.Sequential(nn.Linear(3, 8), activation(), nn.Linear(8, 2), *last)


def observations():
    return 3 * torch.randn(200, 3, generator=torch.Generator().manual_seed(0))


def actions_of(network):
    """As Stable-Baselines3 makes them: a tanh spans the bounds, and anything else is clipped to them."""
    output = network.eval()(observations()).detach()
    return LOW + (output + 1) / 2 * (HIGH - LOW) if isinstance(network[-1], nn.Tanh) else output.clamp(LOW, HIGH)


def assert_acts_as(policy, network):
    torch.testing.assert_close(policy(observations()), actions_of(network), atol=1e-5, rtol=0)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    @cache
    def trained(name):
        path = tmp_path_factory.mktemp("source") / name
        wide = ("algorithm.iso_sigma=0.3",) if name in ("map_elites", "gda_qd") else ()
        fit(*TINY[name], *wide, "budget.iterations=4", out=path)
        return path

    return trained


def test_a_run_on_the_same_task_gets_the_archive_back_for_one_episode_an_elite(source):
    old = lit_qd.load(source("map_elites"))
    assert len(old) > 32
    module = fit(*TINY["map_elites"], f"init={source('map_elites')}", f"budget.evaluations={len(old)}", "seed=1")
    assert module.counters.evaluations == len(old)
    torch.testing.assert_close(module.policies().fitness, old.fitness)
    torch.testing.assert_close(module.policies().weights, old.weights)


def test_policies_are_scored_and_placed_by_the_new_task(source):
    old, file = lit_qd.load(source("map_elites")), source("map_elites") / "policies.safetensors"
    changes = ("task.goal=[0.9, -0.9]", "archive.shape=[3, 3]", f"budget.evaluations={len(old)}")
    new = fit(*TINY["map_elites"], f"init={file}", *changes)
    played = new.play(new.archive.elites()["genotype"]).fitness[:, 0]
    torch.testing.assert_close(new.policies().fitness, played)
    assert 1 < len(new.policies()) <= 9 and not torch.isin(new.policies().fitness, old.fitness).any()


def test_a_short_budget_plays_the_best_of_each_region_first(source):
    old = lit_qd.load(source("map_elites"))
    order = read_source(old).order()
    assert order[0] == old.best_index() and sorted(order.tolist()) == list(range(len(old)))
    quadrant = (old.descriptor > sum(old.descriptor.aminmax(dim=0)) / 2).long() @ torch.tensor([2, 1])
    leaders = {int(old.fitness.where(quadrant == each, -torch.inf).argmax()) for each in quadrant.unique()}
    assert set(order[: len(leaders)].tolist()) == leaders
    with pytest.warns(UserWarning, match="budget ends before all"):
        module_for(*TINY["map_elites"], f"init={source('map_elites')}", ONCE)


@pytest.mark.filterwarnings("ignore:The budget ends before")
@pytest.mark.parametrize("name", ["gda_qd", "independent_td3"])
def test_a_run_resumes_exactly_after_its_source_is_gone(source, tmp_path, name):
    copy = shutil.copytree(source(name), tmp_path / "a #1, b: c")
    words = (*TINY[name], f"init={copy}", "horizon.iterations=6")
    words += ("algorithm.batch_size=8",) * (name == "gda_qd")
    whole = fit(*words, "budget.iterations=6")
    fit(*words, ONCE, out=tmp_path / "run")
    shutil.rmtree(copy)
    resumed = train(lit_qd.resume(tmp_path / "run", "budget.iterations=6"))
    assert torch.equal(resumed.policies().weights, whole.policies().weights)


def test_the_models_come_along_if_they_fit(source):
    old = lit_qd.resume(source("gda_qd"))
    new = module_for(*TINY["gda_qd"], f"init={source('gda_qd')}", "seed=1", "algorithm.surrogate.hidden=[4]")
    assert torch.equal(part(new, SurrogateGradient).weights, part(old, SurrogateGradient).weights)
    assert new.surrogate.weights.shape != old.surrogate.weights.shape
    same = module_for(*TINY["gda_qd"], f"init={source('gda_qd')}", "seed=1").surrogate
    assert torch.equal(same.weights, old.surrogate.weights)
    assert old.surrogate.walls.crossed.any() and not same.walls.crossed.any()


def test_a_surrogate_takes_over_from_the_elites_of_another_task(source):
    def queued(*words):
        words = (*TINY["gda_qd"], f"init={source('gda_qd')}", "algorithm.batch_size=4", "compile=false", *words)
        return sum(map(len, module_for(*words).newcomers.batches))

    everyone, moved = len(lit_qd.load(source("gda_qd"))), "task.goal=[0, 0]"
    assert queued("budget.evaluations=64") == queued(moved, "budget.minutes=1") == everyone > 16
    assert queued(moved, "budget.evaluations=64") == 16


@pytest.mark.parametrize("name", ["pga_me", "dcrl_me", "gda_qd", "cma_mae", "nsr_es"])
def test_every_kind_of_archive_search_goes_on_from_a_network(name):
    network = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 2))
    module = train(lit_qd.build(lit_qd.configure(None, *TINY[name], "budget.iterations=3"), init=network))
    assert (module.actor.mlp.activation, module.actor.mlp.output) == ("tanh", "clip")
    assert "children_init" not in module.metrics and module.counters.evaluations >= 1 + 2 * 16


@pytest.mark.parametrize("name", ["ddm_ppo", "p3s_td3", "independent_dqn", "independent_sac", "diayn"])
def test_members_are_first_scored_as_they_came(source, name):
    old = lit_qd.load(source(name))
    new = fit(*TINY[name], f"init={source(name)}", ONCE, "seed=1").policies()
    torch.testing.assert_close(new.weights, old.weights, atol=1e-5, rtol=1e-4)


def test_a_push_cannot_lose_the_policies_that_a_run_started_from(tmp_path):
    common = (*TINY["ddm_ppo"], "task=point_maze", "learner.learning_rate=0.02", "budget.iterations=15")
    old = fit(*common, "algorithm=independent", out=tmp_path / "old").policies()
    new = fit(*common, f"init={tmp_path / 'old'}", "algorithm.beta=1", "budget.iterations=4")
    assert new.restarts.standing.floor == pytest.approx(new.final_metrics["return_random"], abs=2)
    assert new.policies().fitness.max() >= old.fitness.max() - 1e-3


def test_a_population_takes_good_and_different_elites(source):
    old = lit_qd.load(source("map_elites"))
    task = ("task=point_maze", "learner.hidden=[8]", "algorithm.members=3")
    new = fit(*TINY["independent_ppo"], *task, f"init={source('map_elites')}", ONCE).policies()
    torch.testing.assert_close(new.fitness, old.fitness[read_source(old).order()[:3]])


def test_members_follow_their_critics_only_once_those_have_learned():
    words = (*members("td3"), "learner.batch_size=8", "budget.iterations=2")
    for horizon, stays in ((100, True), (2, False)):
        network = mlp(nn.ReLU, nn.Tanh())
        module = train(lit_qd.build(lit_qd.configure(None, *words, f"horizon.iterations={horizon}"), init=network))
        gap = (module.policies()[0](observations()) - actions_of(network)).abs().max()
        assert module.learner.updates and (gap < 1e-5) == stays


@pytest.mark.parametrize("words", [ELITES, members("ppo"), members("td3")], ids=["elites", "ppo", "td3"])
@pytest.mark.parametrize("form", [(nn.Tanh,), (nn.ReLU, nn.Tanh())], ids=["clipped", "squashed"])
def test_an_imported_network_gives_its_own_actions(words, form, tmp_path):
    network = mlp(*form)
    train(lit_qd.build(lit_qd.configure(None, *words, ONCE), tmp_path / "run", init=network))
    policy = lit_qd.load(tmp_path / "run")[0]
    assert_acts_as(policy, network)
    env, total = gymnasium.make("Slider-v0"), 0
    observation = env.reset()[0]
    for _ in range(4):
        observation, reward, *_ = env.step(policy(observation).numpy())
        total += reward
    assert policy.fitness == pytest.approx(total, abs=1e-4)


class Switches(Slider):
    action_space = gymnasium.spaces.MultiBinary(2)


gymnasium.register("SliderSwitches-v0", Switches, max_episode_steps=4)


def test_a_network_without_memory_and_with_one_logit_a_bit_fits():
    network = mlp(nn.ReLU)
    config = lit_qd.configure(None, *ELITES, ONCE, "task.id=SliderSwitches-v0", "task.memory=true")
    policy = train(lit_qd.build(config, init=network)).policies()[0]
    assert policy.memory_size and torch.equal(policy(observations()).bool(), network(observations()) > 0)


def save_as_sb3(network, path):
    state = {f"mlp_extractor.policy_net.0.{name}": each for name, each in network[0].state_dict().items()}
    state |= {f"action_net.{name}": each for name, each in network[2].state_dict().items()}
    state |= {"log_std": torch.zeros(2), "value_net.weight": torch.zeros(1, 8)}
    about = {"policy_kwargs": {"activation_fn": "<class 'torch.nn.modules.activation.ReLU'>"}}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data", json.dumps(about))
        with archive.open("policy.pth", "w") as file:
            torch.save(state, file)


def test_networks_as_people_save_them(tmp_path):
    def imported(name, *more):
        return fit(*ELITES, ONCE, f"init={tmp_path / name}", *more).policies()[0]

    normaliser = nn.BatchNorm1d(3)
    normaliser(5 + 2 * torch.randn(50, 3))
    first = nn.Sequential(nn.Flatten(), normaliser, nn.Linear(3, 8, bias=False), nn.Tanh(), nn.Dropout())
    torch.save(nested := nn.Sequential(first, nn.Linear(8, 2), nn.Tanh()), tmp_path / "whole.pt")
    assert_acts_as(imported("whole.pt"), nested)

    network = mlp(nn.ReLU)
    save_as_sb3(network, tmp_path / "ppo.zip")
    assert_acts_as(imported("ppo.zip"), network)
    save_file(network.state_dict(), tmp_path / "state.safetensors")
    assert_acts_as(imported("state.safetensors", "network={activation: relu, output: clip}"), network)
    torch.save(network.state_dict(), tmp_path / "state.pth")
    with pytest.warns(UserWarning, match="taken to have network.activation=relu network.output=tanh"):
        assert_acts_as(imported("state.pth"), network.append(nn.Tanh()))


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize(
    ("saved", "more", "causes"),
    [
        (mlp(nn.ReLU), ["algorithm.hidden=[4, 4]"], ["[3, 8, 2]", "[3, 4, 4, 2]", "algorithm.hidden=[8]"]),
        (nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 2)), [], ["[5, 8, 2]", "[3, 8, 2]"]),
        (mlp(nn.ELU), [], ["ELU"]),
        (mlp(nn.Tanh), ["network.activation=relu"], ["network.activation=tanh"]),
        (mlp(nn.ReLU, nn.ReLU()), [], ["should end with a Linear"]),
        (mlp(nn.Tanh), members("sac"), ["learner=sac"]),
        (Trap(), [], ["code"]),
        ({"optimiser": 1}, [], ["'optimiser'"]),
        (b"", [], ["damaged"]),
        (b"hello", [], ["not a"]),
        (None, [], ["does not exist"]),
    ],
)
def test_what_does_not_fit_is_refused_and_nothing_is_left(saved, more, causes, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if isinstance(saved, bytes):
        (tmp_path / "actor.pt").write_bytes(saved)
    elif saved is not None:
        torch.save(saved, "actor.pt")
    words = more if "learner=sac" in more else (*ELITES, *more)
    assert cli("fit", *words, "init=actor.pt", "--out", "run") == 2
    error = capsys.readouterr().err
    assert all(cause in error for cause in causes), error
    assert {path.name for path in tmp_path.iterdir()} <= {"actor.pt"}


def test_a_module_that_was_not_given_its_init_does_not_train():
    with pytest.raises(lit_qd.InputError, match=r"lit_qd\.build"):
        train(MapElites(lit_qd.configure(None, *TINY["map_elites"], "init=somewhere")))
