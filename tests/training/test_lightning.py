"""A stock Trainer, with Lightning's own callbacks and loggers."""

import csv
import random
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner

import lit_qd
from lit_qd.accelerate import Graphed, tensor_cores
from lit_qd.algorithms.independent import Independent
from lit_qd.algorithms.map_elites import MapElites
from lit_qd.algorithms.pga_me import PgaMe
from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Budget
from tests.helpers import TINY, fit, module_for
from tests.training.envs import DRIFT
from tests.training.support import outcome, stock_trainer

MAZE = (*TINY["map_elites"], "task.episode_length=5")


class Logging(MapElites):
    def propose(self):
        self.log("proposed", 10**12 + self.counters.iteration)
        return super().propose()

    def learn(self, episodes, steps):
        self.log_dict({"stalls": torch.tensor(min(self.counters.iteration, 6.0))})
        self.log("each_epoch", float(self.counters.iteration), on_step=False, on_epoch=True)
        return super().learn(episodes, steps) | {"of_numpy": np.float32(0.5), "of_torch": torch.tensor([True])}


def logging(*overrides, out=None):
    return lit_qd.build(lit_qd.configure(None, *MAZE, *overrides), out, algorithm=Logging)


def saving_trainer(saver, **options):
    return stock_trainer(callbacks=[saver], enable_checkpointing=True, **options)


def test_early_stopping_ends_a_stalled_run_and_the_rest_can_be_resumed(tmp_path):
    module = logging("budget.iterations=20", out=tmp_path)
    stock_trainer(callbacks=[EarlyStopping("stalls", mode="max")]).fit(module)
    summary = RunFolder(tmp_path).summary()
    assert (summary["iteration"], summary["budget_used"]) == (7 + 3, 0.5)
    stock_trainer().fit(module)
    assert RunFolder(tmp_path).summary()["budget_used"] == 1


@pytest.mark.parametrize("budget, first_ends", [("iterations=7", [1, 2, 3]), ("evaluations=4800", [3, 6, 9])])
def test_an_epoch_is_a_hundredth_of_the_budget_and_at_least_an_iteration(budget, first_ends):
    ends = []
    note = LambdaCallback(on_train_epoch_end=lambda trainer, module: ends.append(module.counters.iteration))
    stock_trainer(callbacks=[note], max_epochs=3).fit(module := module_for(*MAZE, f"budget.{budget}"))
    assert ends == first_ends
    stock_trainer(callbacks=[note], max_epochs=4).fit(module)
    assert ends[3:] == [4 * first_ends[0]]


def test_minimums_beyond_the_budget_do_not_outlast_it():
    stock_trainer(min_steps=9, min_epochs=9).fit(module := module_for(*MAZE, "budget.iterations=2"))
    assert module.counters.iteration == 2


def test_log_reaches_rows_callbacks_and_loggers(tmp_path):
    class Mine(Callback):
        def on_train_batch_end(self, trainer, module, *_):
            self.log("doubled", 2 * module.metrics["coverage"], on_epoch=True)

    module, logger = logging("budget.iterations=3", out=tmp_path / "run"), CSVLogger(tmp_path)
    (trainer := stock_trainer(callbacks=[Mine()], logger=logger)).fit(module)
    assert [row["proposed"] - 10**12 for row in RunFolder(tmp_path / "run").metrics()] == [0, 1, 2]
    assert RunFolder(tmp_path / "run").metrics()[0].items() >= {"of_numpy": 0.5, "of_torch": 1}.items()
    seen = {name: float(value) for name, value in trainer.callback_metrics.items()}
    assert seen.items() >= module.metrics.items()
    assert seen["doubled"] == pytest.approx(2 * module.metrics["coverage"])
    rows = list(csv.DictReader(Path(logger.log_dir, "metrics.csv").read_text().splitlines()))
    assert sum(bool(row["doubled_epoch"]) for row in rows) == sum(bool(row["qd_score"]) for row in rows) == 3


@pytest.mark.parametrize("options", [{}, {"every_n_train_steps": 1}])
def test_the_best_checkpoint_opens_and_trains_on_to_the_same_end(options, tmp_path, recwarn):
    overrides, run = (*TINY["independent_td3"], "budget.iterations=5"), RunFolder(tmp_path / "run")
    saver = ModelCheckpoint(tmp_path / "kept", monitor="training_return_mean", mode="max", **options)
    saving_trainer(saver).fit(whole := module_for(*overrides, out=run.path))
    best = max(run.metrics(), key=lambda row: row["training_return_mean"])
    assert not [each for each in recwarn if "optimiz" in str(each.message)]

    module = Independent.load_from_checkpoint(saver.best_model_path)
    assert (module.counters.iteration, float(saver.best_model_score)) == (
        best["iteration"],
        best["training_return_mean"],
    )
    assert torch.equal(lit_qd.load(saver.best_model_path).weights, module.policies().weights)
    stock_trainer().fit(module)
    assert torch.equal(module.policies().weights, whole.policies().weights)
    assert "policies" not in torch.load(run.checkpoint_file)["lit_qd"]


def test_the_checkpoint_that_a_trainer_adds_unasked_is_written_once(tmp_path):
    saves = []
    note = LambdaCallback(on_save_checkpoint=lambda trainer, module, _: saves.append(module.counters.iteration))
    trainer = Trainer(accelerator="cpu", default_root_dir=tmp_path, callbacks=[note], logger=False)
    saver = trainer.checkpoint_callback
    trainer.fit(module_for(*MAZE, "budget.iterations=5"))
    assert saves == [5]
    assert MapElites.load_from_checkpoint(saver.best_model_path).counters.iteration == 5


def test_a_checkpoint_is_restored_only_into_its_own_class(tmp_path):
    stock, own = (RunFolder(tmp_path / name) for name in ("stock", "own"))
    fit(*MAZE, "budget.iterations=1", out=stock.path)
    stock_trainer().fit(logging("budget.iterations=1", out=own.path))
    assert type(Logging.load_from_checkpoint(own.checkpoint_file)) is Logging
    for kind, run in ((MapElites, own), (Logging, stock), (Independent, stock)):
        with pytest.raises(InputError, match=f"not a {kind.__name__}"):
            kind.load_from_checkpoint(run.checkpoint_file)
    for module, run in ((module_for(*MAZE), own), (logging(), stock)):
        with pytest.raises(InputError, match=r"was '.*' and is now"):
            stock_trainer().fit(module, ckpt_path=run.checkpoint_file)


def test_a_released_checkpoint_opens_both_ways():
    path = RunFolder(Path(__file__).parents[1] / "runs" / "format_1" / "pga_me").checkpoint_file
    opened = PgaMe.load_from_checkpoint(path)
    assert torch.equal(opened.policies().weights, lit_qd.load(path).weights)
    with pytest.raises(InputError):
        MapElites.load_from_checkpoint(path)
    longer = lit_qd.build(opened.config.model_copy(update={"budget": Budget(iterations=3)}))
    stock_trainer().fit(longer, ckpt_path=path)
    assert longer.counters.iteration == 3


def test_code_that_a_checkpoint_names_needs_trust(tmp_path):
    fit(*DRIFT, "budget.iterations=1", out=tmp_path)
    with pytest.raises(InputError, match=r"tests\.training\.envs.*trust=True"):
        MapElites.load_from_checkpoint(path := RunFolder(tmp_path).checkpoint_file)
    assert MapElites.load_from_checkpoint(path, trust=True).counters.iteration == 1


@pytest.mark.parametrize(
    "attempt, words",
    [
        (lambda trainer, module: Tuner(trainer).scale_batch_size(module), "Tuner"),
        (lambda trainer, module: Tuner(trainer).lr_find(module), "Tuner"),
        (lambda trainer, module: trainer.validate(module), "fit alone"),
        (lambda trainer, module: trainer.test(module), "fit alone"),
        (lambda trainer, module: trainer.predict(module), "fit alone"),
        (lambda trainer, module: trainer.fit(module, [torch.zeros(1)]), "no dataloader"),
        (lambda _, module: stock_trainer(accumulate_grad_batches=2).fit(module), "accumulate_grad_batches"),
        (lambda _, module: stock_trainer(precision="64-true").fit(module), "32-true"),
        (lambda _, module: saving_trainer(ModelCheckpoint(train_time_interval=timedelta(1))).fit(module), "every_n"),
        (lambda _, module: on_a_mac().fit(module), 'accelerator="cpu"'),
    ],
)
def test_what_cannot_work_is_refused_and_spoils_nothing(attempt, words, tmp_path):
    trainer, module = stock_trainer(), module_for(*MAZE, "budget.iterations=2", out=tmp_path)
    with pytest.raises(InputError, match=words):
        attempt(trainer, module)
    RunFolder(tmp_path).require_unused()
    trainer.fit(module)
    assert RunFolder(tmp_path).summary()["evaluations"] == 2 * 16


def on_a_mac():
    trainer = stock_trainer()
    trainer.strategy._root_device = torch.device("mps")
    return trainer


def draws(*_):
    return random.random(), np.random.random(), torch.rand(()).item()


def seed_all():
    random.seed(1), np.random.seed(1), torch.manual_seed(1)


@pytest.mark.parametrize("overrides", [DRIFT, TINY["ddm_td3"], TINY["gda_qd"]])
def test_the_caller_and_the_run_draw_from_their_own_streams(overrides, tmp_path):
    seed_all()
    expected = [draws() for _ in range(9)]
    seed_all()
    fit(*overrides, "budget.iterations=2", out=tmp_path / "plain")
    stock_trainer().fit(lit_qd.resume(tmp_path / "plain", trust=True))
    drawn = [draws()]
    hooks = ("on_train_batch_start", "on_train_batch_end", "on_train_epoch_end")
    drawing = LambdaCallback(**dict.fromkeys((*hooks, "on_train_end"), lambda *_: drawn.append(draws())))
    stock_trainer(callbacks=[drawing]).fit(module_for(*overrides, "budget.iterations=2", out=tmp_path / "drawing"))
    assert [*drawn, draws()] == expected
    assert outcome(tmp_path / "drawing") == outcome(tmp_path / "plain")


def test_each_fit_captures_its_own_graphs():
    graphed = Graphed(torch.neg)
    graphed._graphs["captured before the module moved"] = None
    Graphed._all.add(graphed)
    fit(*MAZE, "budget.iterations=1")
    assert not graphed._graphs


@pytest.mark.gpu
def test_two_fits_on_a_gpu_equal_one():
    whole, parts = (module_for(*TINY["independent_td3"], "budget.iterations=10") for _ in range(2))
    for module, steps in ((whole, 10), (parts, 5), (parts, 10)):
        stock_trainer(accelerator="cuda", devices=1, max_steps=steps).fit(module)
    torch.testing.assert_close(parts.policies().weights, whole.policies().weights, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("setting", ["none", "ieee", "tf32", "high", "medium"])
def test_either_way_of_setting_matmul_precision_is_left_as_it_was(setting):
    matmul, older = torch.backends.cuda.matmul, setting in ("high", "medium")
    try:
        torch.set_float32_matmul_precision(setting) if older else setattr(matmul, "fp32_precision", setting)
        with tensor_cores(torch.device("cuda")):
            assert matmul.fp32_precision == "tf32"
        fit(*TINY["gda_qd"], "budget.iterations=2")
        assert (torch.get_float32_matmul_precision() if older else matmul.fp32_precision) == setting
    finally:
        torch.set_float32_matmul_precision("highest")
        matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"
