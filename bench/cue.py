"""A cue is seen once, and must be acted on later: success with memory and without, and through the ONNX file.

python -m bench.cue ddm map_elites --delay 20 --distractors 4 --discrete --seeds 3
"""

import argparse
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime

import lit_qd
from lit_qd.reports.export import export
from lit_qd.tasks.episode_functions import Episode
from lit_qd.training.trainer import make_trainer

ENV = "tests.tasks.history_envs:Cue-v0"
EPISODES = 200
ALGORITHMS = {
    "ddm": ("algorithm=ddm", "learner=ppo", "budget.env_steps=300000"),
    "map_elites": (
        "algorithm=map_elites",
        "budget.evaluations=50000",
        "task.descriptor={episode_function: bench.cue.mean_actions, bounds: [[-1, 1], [-1, 1]]}",
    ),
}


def mean_actions(episode: Episode) -> list[float]:
    """In each half of the wait. It says nothing of the answer."""
    return [half.mean() for half in np.array_split(episode.actions[:-1], 2)]


def success(file: Path, env: gymnasium.Env) -> float:
    session, wins = onnxruntime.InferenceSession(file), 0.0
    state = [each for each in session.get_inputs() if each.name == "memory"]
    for seed in range(EPISODES):
        memory = {each.name: np.zeros((1, each.shape[1]), np.float32) for each in state}
        observation, over = env.reset(seed=2**30 + seed)[0], False
        while not over:
            action, *later = session.run(None, {"observation": observation[None]} | memory)
            memory = dict(zip(memory, later, strict=True))
            observation, reward, over, _, _ = env.step(action[0])
        wins += float(reward)
    return wins / EPISODES


def measure(algorithm: str, kwargs: dict[str, int], *overrides: str) -> str:
    task = ("task=gymnasium", f"task.id={ENV}", f"task.kwargs={kwargs}", "task.episode_length=100")
    config = lit_qd.configure(None, *ALGORITHMS[algorithm], *task, "trainer.accelerator=cpu", *overrides)
    began, module = time.process_time(), lit_qd.build(config)
    make_trainer(config.trainer).fit(module)
    policies, seconds = module.policies(), time.process_time() - began
    with tempfile.TemporaryDirectory() as folder:
        export(policies.best(), Path(folder, "best.onnx"))
        exported = success(Path(folder, "best.onnx"), gymnasium.make(ENV, **kwargs))
    best, median = policies.best().fitness, policies.fitness.median()
    return f"best {best:.3f}  median {median:.3f}  onnx {exported:.3f}  {seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="+", choices=ALGORITHMS)
    for name, default in (("delay", 20), ("distractors", 0), ("shown", 0), ("seeds", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--discrete", action="store_true")
    arguments = parser.parse_args()
    kwargs = {name: int(getattr(arguments, name)) for name in ("delay", "distractors", "shown", "discrete")}
    for algorithm in arguments.algorithms:
        for memory in (True, False):
            for seed in range(arguments.seeds):
                result = measure(algorithm, kwargs, f"task.memory={memory}", f"seed={seed}")
                print(f"{algorithm}  memory={memory}  seed={seed}  {result}", flush=True)


if __name__ == "__main__":
    main()
