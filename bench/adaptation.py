"""Measures `adapt` and `init=` on finished archives of MuJoCo robots.

python bench/adaptation.py damage RUN...    adapt beside best() and random trials, over ten kinds of damage
python bench/adaptation.py gravity RUN...   a run with init= against a fresh one, after a change of gravity
python bench/adaptation.py choosing RUN     the time to choose a trial, with the run's elites grown to 25,000
"""

import argparse
import hashlib
import json
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import lit_qd
from lit_qd.compose import with_changed_task
from lit_qd.reports.adaptation import adapt
from lit_qd.reports.evaluation import EPISODES_AT_ONCE, playing
from lit_qd.reports.tables import as_markdown
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.policies import LABEL_COLUMNS
from lit_qd.tasks import make_task
from lit_qd.tasks.physics import actuator_names, driven_joint
from lit_qd.training.trainer import make_trainer

TRIALS, RANDOM_DRAWS, LARGE = 12, 1000, 25_000
CONTENDERS, CONTENDER_EPISODES = 64, 8


def damages(config):
    """Up to four dead limbs, then single dead actuators, and three changes to everything: ten in all."""
    with closing(make_task(config.task)) as task:
        model, limbs = task.model, {}
    names = actuator_names(model)
    for actuator, name in enumerate(names):
        body = model.jnt_bodyid[driven_joint(model, actuator)]
        while model.body_parentid[body] not in (0, model.body_rootid[body]):
            body = model.body_parentid[body]
        limbs.setdefault(model.body(body).name or str(body), []).append(name)
    dead = [(f"limb {limb} dead", group) for limb, group in limbs.items() if 1 < len(group) < len(names)][:4]
    singles = np.random.default_rng(0).permutation(names)[: 7 - len(dead)]
    dead += [(f"{name} dead", [str(name)]) for name in singles]
    kinds = {title: f"task.actuator_scale={json.dumps(dict.fromkeys(group, 0))}" for title, group in dead}
    return kinds | {
        "all actuators halved": "task.actuator_scale={'*': 0.5}",
        "gravity x 1.5": "task.gravity_scale=1.5",
        "friction x 0.3": "task.friction_scale=0.3",
    }


def every_return(config, policies, cache):
    """`[policies]`. With noise, the leaders play again, so that the archive's best is not its luckiest."""
    digest = hashlib.sha256(config.as_yaml().encode() + policies.weights.numpy().tobytes()).hexdigest()[:16]
    if not (file := cache / f"{digest}.npy").exists():
        with playing(config, policies, seed=1) as play:
            returns = torch.cat([play(group).fitness[:, 0] for group in policies.weights.split(EPISODES_AT_ONCE)])
            if play.task.noisy:
                leaders = returns.nan_to_num(-torch.inf).argsort(descending=True)[:CONTENDERS]
                returns[leaders] = play(policies.weights[leaders], CONTENDER_EPISODES).fitness.nanmean(1)
        cache.mkdir(parents=True, exist_ok=True)
        np.save(file, returns.nan_to_num(float(returns.nan_to_num(torch.inf).min())).numpy())
    return np.load(file)


def damage(folder, arguments):
    trained, policies, rows = folder.trusted_config(True), lit_qd.load(folder.path), []
    for title, change in damages(trained).items():
        config = with_changed_task(trained, [change])
        returns = every_return(config, policies, arguments.out / "returns")
        found = returns[adapt(config, policies, TRIALS, 0, seed=0).member]
        random = np.median(np.random.default_rng(0).choice(returns, (RANDOM_DRAWS, TRIALS)).max(1))
        stored_best = returns[policies.fitness.argsort(descending=True)[:TRIALS]].max()
        scores = (found, returns[policies.best_index()], random, stored_best)
        rows.append([title, float(returns.max()), *(float(score / returns.max()) for score in scores)])
    heading = ["Damage", "Archive's best", "adapt", "best()", f"{TRIALS} random", f"{TRIALS} best stored"]
    medians = ["median", None, *np.median([row[2:] for row in rows], axis=0).tolist()]
    print(
        f"{len(policies):,} elites, whose best had {policies.best().fitness:.4g}. Shares are of the archive's best.\n"
    )
    print(as_markdown([heading, *([*row[:2], *(f"{share:.0%}" for share in row[2:])] for row in [*rows, medians])]))


def gravity(folder, arguments):
    """The fresh run gets the evaluations that the source had, and the other a fifth of those."""
    evaluations = folder.summary()["evaluations"]

    def run(name, budget, *overrides):
        out = RunFolder(arguments.out / f"{folder.path.name}-gravity{arguments.scale}-{name}")
        if not out.finished:
            change = (f"task.gravity_scale={arguments.scale}", f"budget.evaluations={budget}", "seed=1", *overrides)
            module = lit_qd.build(lit_qd.configure(folder.path, *change), out.path)
            make_trainer(module.config.trainer).fit(module)
        return out.metrics()

    fresh, started = run("fresh", evaluations), run("init", evaluations // 5, f"init={folder.path}")
    rows = [["Score", "Fresh, at its end", "Fresh, at a fifth", "With init, at a fifth", "Evaluations to match"]]
    for score in ("qd_score", "coverage", "max_fitness"):
        early = next(row for row in fresh if row["evaluations"] >= evaluations // 5)[score]
        matched = [row["evaluations"] for row in started if row[score] >= fresh[-1][score]]
        rows.append([score, fresh[-1][score], early, started[-1][score], matched[0] if matched else "more"])
    print(f"Evaluations: {fresh[-1]['evaluations']:,} fresh, and {started[-1]['evaluations']:,} with init.\n")
    print(as_markdown(rows))


def choosing(folder, arguments):
    policies = lit_qd.load(folder.path)
    rows = torch.arange(LARGE) % len(policies)
    grown = replace(policies, **{name: getattr(policies, name)[rows] for name in ("weights", "paths", *LABEL_COLUMNS)})
    grown.weights.mul_(1 + 0.01 * torch.randn(LARGE, 1))
    began, seconds = time.process_time(), []
    search = lit_qd.Adaptation(grown)
    setting_up, member = time.process_time() - began, search.ask()
    for _ in range(TRIALS):
        began = time.process_time()
        search.tell(member, grown.fitness[member] * torch.rand(()))
        member = search.ask()
        seconds.append(time.process_time() - began)
    usual, most = 1000 * np.median(seconds), 1000 * max(seconds)
    print(
        f"{LARGE:,} elites: {setting_up:.2f} s to set up, then {usual:.0f} ms of CPU a trial, and at most {most:.0f}."
    )


if __name__ == "__main__":
    measures = {each.__name__: each for each in (damage, gravity, choosing)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--scale", type=float, default=1.5, help="of gravity")
    parser.add_argument("--out", type=Path, default=Path("runs/adaptation"), help="keeps returns and runs, for reuse")
    arguments = parser.parse_args()
    for run in arguments.runs:
        print(f"## {run}\n")
        measures[arguments.measure](RunFolder.open(run), arguments)
