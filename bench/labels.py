"""Holds stored labels against 50 new episodes in plain Gymnasium. Usage: python bench/labels.py [NAME ...]

LunarLander needs Box2D: pip install "gymnasium[box2d]".
"""

import sys
import time
from typing import NamedTuple

import gymnasium
import numpy as np

import lit_qd
from lit_qd.training.trainer import make_trainer

EVALUATIONS, SEEDS, ELITES = 50_000, 50, 100


class Case(NamedTuple):
    overrides: tuple
    env: str
    kwargs: dict
    describe: object
    """The environment and its observation -> a step's descriptor inputs."""


def feet(env, observation):
    model, pairs = env.unwrapped.model, env.unwrapped.data.contact.geom
    on_floor = pairs[(pairs == model.geom("floor").id).any(1)]
    return [model.geom(foot).id in on_floor for foot in ("bfoot", "ffoot")]


def gymnasium_case(env, kwargs, columns, bounds):
    task = ("task=gymnasium", f"task.id={env}", f"task.kwargs={kwargs}", "task.episode_length=200")
    descriptor = f"task.descriptor={{observation: {columns}, bounds: {bounds}}}"
    return Case((*task, descriptor), env, kwargs, lambda env, observation: observation[columns])


CASES = {
    "lander": gymnasium_case(
        "LunarLander-v3", {"continuous": True, "enable_wind": True}, [0, 1], [[-1, 1], [-0.2, 1.6]]
    ),
    "pendulum": gymnasium_case("Pendulum-v1", {}, [0, 2], [[-1, 1], [-8, 8]]),
    "half_cheetah": Case(("task=half_cheetah", "task.episode_length=100"), "HalfCheetah-v5", {}, feet),
}


def replayed(env, case, task, policies, index):
    """`[seeds, 1 + descriptor_size]`. Each policy has seeds of its own, so that their errors are independent."""
    policy, rows = policies[index], []
    for seed in range(index * SEEDS, (index + 1) * SEEDS):
        (observation, _), total, over, described = env.reset(seed=seed), 0.0, False, []
        while not over:
            observation, reward, *endings, _ = env.step(policy(observation).numpy())
            total, over = total + reward, any(endings)
            described.append(case.describe(env, observation))
        rows.append([total, *(np.mean(described, 0) if task.descriptor_reduce == "mean" else described[-1])])
    return np.array(rows, float)


def measure(case):
    overrides = ("algorithm=map_elites", "seed=10", f"budget.evaluations={EVALUATIONS}", *case.overrides)
    overrides += ("archive.replay_share=0",)  # so that training's scores are as lucky as they can be
    module = lit_qd.build(lit_qd.configure(None, *overrides))
    label, clock = module.label_policies, []

    def timed(on_progress):
        clock.append(time.process_time())
        return label(on_progress)

    module.label_policies, began = timed, time.process_time()
    make_trainer(module.config.trainer).fit(module)
    share = (time.process_time() - clock[0]) / (clock[0] - began)

    policies, task = module.policies(), module.task
    best, lucky = policies.best(), module.archive.elites()["fitness"].numpy()
    env = gymnasium.make(case.env, max_episode_steps=task.episode_length, **case.kwargs)
    returns = replayed(env, case, task, policies, policies.best_index())[:, 0]
    chosen = np.random.default_rng(0).choice(len(policies), ELITES, replace=False)
    means = np.array([replayed(env, case, task, policies, int(index)).mean(0) for index in chosen])
    errors = policies.fitness.numpy()[chosen] - means[:, 0]
    gaps = abs(policies.descriptor.numpy()[chosen] - means[:, 1:]) / np.ptp(task.descriptor_bounds, axis=1)
    return (
        f"best() stores {best.fitness:.1f} of {best.episodes} episodes and plays {returns.mean():.1f} "
        f"± {returns.std(ddof=1) / len(returns) ** 0.5:.1f} (luckiest episode {lucky.max():.1f}); "
        f"bias {errors.mean():.2f} ± {errors.std(ddof=1) / ELITES**0.5:.2f} "
        f"(in training {(lucky[chosen] - means[:, 0]).mean():.2f}); "
        f"median descriptor error {np.median(gaps, 0).round(3)}; "
        f"{module.final_metrics['labelling_episodes']:,} episodes for {len(policies):,} elites, "
        f"{share:.1%} of training's time"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        print(f"{name}: {measure(CASES[name])}", flush=True)
