import json
import os
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import lit_qd
from lit_qd.collection.rollout import Rollout
from lit_qd.qd.emitters.critic_gradient import CriticGradient
from lit_qd.qd.emitters.imagined import Imagined
from tests.helpers import TINY, fit, module_for, part, train

SMALL = (
    "task=point_maze",
    "task.episode_length=40",
    "algorithm.batch_size=64",
    "algorithm.hidden=[16,16]",
    "archive.shape=[20,20]",
)
SURROGATE = "algorithm.surrogate={hidden: [32, 32], members: 1, frequencies: 4, max_steps: 500, refit_every: 3}"


def test_gda_qd_is_made_of_a_surrogate_and_a_critic():
    for name, parts in {
        "gda_qd": {"surrogate"},
        "gda_qd_critic": {"surrogate", "critic"},
        "da_qd": {"surrogate"},
        "pga_me": {"critic"},
        "map_elites": set(),
    }.items():
        assert {"surrogate", "critic"} & dict(module_for(*TINY[name]).named_children()).keys() == parts


@pytest.mark.parametrize(
    ("overrides", "valued"),
    [
        (["task=hopper"], True),
        (["task=hopper", "task.descriptor=position"], False),
        (["task=hopper", "algorithm.actor.critic=false"], False),
        (["algorithm.actor.critic=true"], True),
    ],
)
def test_actors_have_a_critic_for_a_mean_descriptor_unless_told(overrides, valued):
    assert (module_for(*TINY["gda_qd"], *overrides).critic is not None) == valued


def test_a_batch_has_the_stated_shares_and_no_repeats():
    module = fit(*TINY["gda_qd_critic"], "algorithm.batch_size=40", "algorithm.p_model=0.9", "budget.iterations=2")
    metrics = module.metrics
    assert (metrics["children_imagined"] + metrics["children_iso_line"], metrics["children_gradient"]) == (36, 4)
    batch = module.propose().weights
    assert len(batch.unique(dim=0)) == 40
    assert torch.equal(batch[36], module.critic.weights[0])


@pytest.mark.parametrize("name", ["gda_qd", "gda_qd_critic"])
@pytest.mark.parametrize("p_model", [0, 0.75, 1])
def test_p_model_fixes_the_gradients_share(name, p_model):
    metrics = fit(*TINY[name], f"algorithm.p_model={p_model}", "budget.iterations=3").metrics
    assert metrics.get("children_gradient", 0) == 16 * (1 - p_model)


def test_no_imagined_score_enters_the_real_archive():
    module = fit(*TINY["gda_qd"], "algorithm.surrogate.max_steps=0", "budget.iterations=5")
    elites = module.archive.elites()
    assert_close(module.play(elites["genotype"]).fitness[:, 0], elites["fitness"], atol=1e-3, rtol=1e-4)


@pytest.mark.learning
def test_imagination_beats_plain_map_elites():
    plain = fit("algorithm=map_elites", *SMALL, "budget.iterations=8").metrics
    screened = fit("algorithm=da_qd", *SMALL, SURROGATE, "budget.iterations=8").metrics
    assert screened["evaluations"] == plain["evaluations"]
    assert screened["qd_score"] > 1.15 * plain["qd_score"]


@pytest.mark.learning
def test_a_misleading_model_loses_its_share_of_the_batch():
    module = module_for("algorithm=da_qd", *SMALL, "algorithm.surrogate.max_steps=0", "budget.iterations=12")
    # Whatever the model promises, what it sends is worthless.
    imagine = part(module, Imagined).imagine
    part(module, Imagined).imagine = lambda *args: (found := imagine(*args))._replace(genotype=0 * found.genotype)
    assert train(module).metrics["children_imagined"] <= 0.1 * 64


@pytest.mark.learning
def test_gradient_children_beat_their_parents_more_often_than_with_an_untrained_critic():
    """An untrained critic points one way, which may be right for one goal, but not for the opposite one too."""

    def share_improved(steps, side):
        critic = f"algorithm.critic={{steps: {steps}, discount: 0.9, batch_size: 128, child_steps: 5}}"
        field = ("task.walls=[]", "task.episode_length=8", f"task.goal=[{0.9 * side},-0.85]")
        module = fit("algorithm=pga_me", *SMALL, *field, critic, "algorithm.p_mutation=1", "budget.iterations=4")
        parents = module.archive.sample(100).genotype
        children = part(module, CriticGradient).improve(parents)
        return (module.play(children).fitness > module.play(parents).fitness).float().mean()

    trained, untrained = (min(share_improved(steps, side) for side in (-1, 1)) for steps in (150, 0))
    assert trained > max(0.7, untrained + 0.2)


def test_gradient_children_do_not_depend_on_how_they_are_shared_among_threads(monkeypatch):
    module = module_for(*TINY["pga_me"])
    parents, observations = module.actor.mlp.initial(7), torch.randn(100, module.task.observation_size)
    torch.manual_seed(0)
    together = part(module, CriticGradient).ascend(parents, observations)
    monkeypatch.setattr(part(module, CriticGradient).ascend, "CPU_ACTIVATIONS", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda real=torch.get_num_threads: max(2, real()))
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    torch.manual_seed(0)
    assert torch.allclose(part(module, CriticGradient).ascend(parents, observations), together, atol=1e-5)
    assert not torch.allclose(together, parents, atol=1e-4)


def test_mixed_precision_reaches_the_refit_and_the_gradient_children():
    module, seen = module_for(*TINY["gda_qd_critic"], "trainer.precision=bf16-mixed", "budget.iterations=3"), {}

    def noting(name, function):
        def call(*arguments):
            seen[name] = torch.is_autocast_enabled("cpu")
            return function(*arguments)

        return call

    module.surrogate.loss = noting("refit", module.surrogate.loss)
    part(module, CriticGradient).ascend.slope = noting("children", part(module, CriticGradient).ascend.slope)
    module.play.step = noting("real steps", module.play.step)
    train(module)
    assert seen == {"refit": True, "children": True, "real steps": False}
    assert module.metrics["failed_episodes"] == 0


def test_dropped_rows_and_descriptors_outside_the_bounds_are_counted():
    module = module_for(*TINY["map_elites"], "budget.iterations=3")
    describe = module.task.describe
    module.task.describe = lambda state: (describe(state) + 5).index_fill(0, torch.tensor([3]), torch.nan)
    with pytest.warns(UserWarning, match="outside the bounds"):
        train(module)
    assert (module.metrics["dropped"], module.metrics["share_outside"]) == (3, 15 / 16)


def test_a_noisy_task_ends_with_corrected_scores():
    module = fit(
        "algorithm=map_elites", *SMALL, "task.random_start=true", "archive.shape=[50,50]", "budget.iterations=30"
    )
    assert 0 < module.final_metrics["corrected_coverage"] < module.metrics["coverage"]
    assert fit(*TINY["map_elites"], "budget.iterations=1").final_metrics == {}


def test_a_cell_whose_promises_were_broken_goes_to_the_back():
    module = fit("algorithm=da_qd", *SMALL, "algorithm.surrogate.max_steps=50", "budget.iterations=2")
    imagined, start = part(module, Imagined), module.task.reset(64)

    def first_cell():
        torch.manual_seed(0)
        return module.archive.cells(imagined.imagine(start).descriptor)[0]

    assert 0 < imagined.broken.sum() == module.metrics["children_imagined"] - module.metrics["added_imagined"]
    cell = first_cell()
    imagined.broken[cell] += 3
    assert first_cell() != cell


def test_compiled_rollouts_equal_eager_ones():
    module = module_for("algorithm=map_elites", *SMALL, "task.episode_length=43")
    weights = module.actor.mlp.initial(64)
    compiled = Rollout(module.task, module.actor, fuse=True)(weights)
    assert_close(compiled.fitness, module.play(weights).fitness, atol=1e-3, rtol=1e-4)


REPLAY = """
import json, sys, gymnasium, lit_qd
env, results = gymnasium.make("lit_qd.tasks:lit_qd/PointMaze-v0"), []
for policy in list(lit_qd.load(sys.argv[1]))[::4]:
    (observation, _), total, done = env.reset(), 0, False
    while not done:
        observation, reward, terminated, truncated, _ = env.step(policy(observation).numpy())
        total, done = total + float(reward), terminated or truncated
    results.append([total, *observation.tolist()])
print(json.dumps(results))
"""


def test_saved_elites_replay_in_a_new_process(tmp_path):
    fit("algorithm.batch_size=64", "budget.iterations=3", preset="map_elites_point_maze", out=tmp_path)
    replayed = json.loads(subprocess.check_output([sys.executable, "-c", REPLAY, tmp_path]))
    policies = lit_qd.load(tmp_path)
    stored = torch.cat([policies.fitness.unsqueeze(1), policies.descriptor], dim=1)[::4]
    assert len(stored) > 5
    assert_close(torch.tensor(replayed), stored, atol=1e-3, rtol=1e-4)


def test_trains_without_a_compiler(tmp_path):
    command = [sys.executable, "-m", "lit_qd", "fit", *TINY["map_elites"], "compile=true", "logger=none"]
    command += ["trainer=cpu", "budget.iterations=2", "--out", tmp_path / "run"]
    without = os.environ | {"CXX": "no-such-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run(command, env=without, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Running without torch.compile" in result.stderr


@pytest.mark.learning
def test_imagination_foretells_a_walkers_foot_contacts():
    def error(steps):
        return fit(
            *("algorithm=da_qd", "task=hopper", "task.descriptor=feet", "task.episode_length=20"),
            *(
                "algorithm.batch_size=64",
                "algorithm.hidden=[8]",
                "algorithm.imagination.rounds=2",
                "budget.iterations=2",
            ),
            f"algorithm.surrogate={{hidden: [64], members: 1, max_steps: {steps}}}",
        ).metrics["imagined_descriptor_error"]

    assert error(steps=500) < 0.6 * error(steps=0)
