import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import gymnasium
import psutil
import pytest
import torch

from lit_qd.errors import RunError
from lit_qd.tasks.adapters import gym_task
from tests.tasks.envs import Echo
from tests.tasks.support import random_actions, states_of, task_of, unprobed

FAULTY = "tests.tasks.envs:Faulty-v0"
pytestmark = pytest.mark.usefixtures("two_threads")


def session(task):
    """Counts that shrink and grow, and a partial reset."""
    torch.manual_seed(0)
    states = [states_of(task, random_actions(task, 30, count)) for count in (5, 1, 8)]
    restarted = task.reset(8, torch.arange(8) % 3 == 0)
    states.append(states_of(task, random_actions(task, 5, 8), restarted))
    return torch.cat([state.flatten() for state in states])


def test_one_seed_gives_one_result_whatever_the_workers(monkeypatch):
    """`auto` moves to workers after its first episodes here."""
    monkeypatch.setattr(gym_task, "WORTH_STARTING", 1e-9)
    monkeypatch.setattr(gym_task, "WORTH_SHARING", 1e-9)
    results = []
    for workers, processes in [(0, 0), (1, 1), (9, 2), ("auto", 2)]:
        with closing(task_of("gymnasium", id="CartPole-v1", workers=workers)) as task:
            results.append(session(task))
            started = list(task.workers.processes) if task.workers else []
        assert [process.poll() for process in started] == [0] * processes
    assert all(torch.equal(result, results[0]) for result in results)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_workers_get_a_scripts_own_env_do_without_torch_and_outlive_signals():
    class Local(Echo):
        pass

    gymnasium.register("Local-v0", Local, max_episode_steps=4)
    with closing(task_of("gymnasium", id="Local-v0", workers=1, descriptor={"info": ["torch", "steps"]})) as task:
        state = task.reset(1)
        for process in task.workers.processes:
            process.send_signal(signal.SIGINT)
            process.send_signal(signal.SIGTERM)
        assert task.describe(task.transition(state, torch.zeros(1, 2))).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("workers", "choices", "cause"),
    [(0, [0, 1], "the wheel came off"), (2, [3, 1], "the wheel came off"), (2, [0, 2], "died.*exit status 7")],
)
def test_a_failure_shows_its_cause_and_leaves_no_process(workers, choices, cause):
    """Also while another worker hangs."""
    before = set(psutil.Process().children())
    task = unprobed("gymnasium", id=FAULTY, workers=workers)
    with pytest.raises(RunError, match=cause):
        task.transition(task.reset(2), torch.eye(4)[choices])
    assert set(psutil.Process().children()) <= before


HANGING_PARENT = """
import sys, gymnasium, numpy as np, tests.tasks.envs
from lit_qd.tasks.adapters.flatten import ActionDecoder, leaves_of
from lit_qd.tasks.adapters.gym_maker import Maker
from lit_qd.tasks.adapters.gym_workers import Drawn, Recipe, Workers
env = gymnasium.make("Faulty-v0")
part, decode = leaves_of(env.observation_space)[0].part, ActionDecoder(env.action_space)
workers = Workers(Recipe(Maker("Faulty", type(env.unwrapped), {"hang_marker": sys.argv[1]}), (part,), decode), 2)
workers.reset(np.arange(2), np.ones(2, bool), Drawn([], []))
workers.step(np.eye(4)[[0, 3]])
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_idle_and_stuck_workers_follow_a_killed_parent(tmp_path, pytestconfig):
    marker = tmp_path / "hanging"
    with subprocess.Popen([sys.executable, "-c", HANGING_PARENT, marker], cwd=pytestconfig.rootpath) as parent:
        hanging = eventually(marker.exists)
        workers = psutil.Process(parent.pid).children()
        parent.kill()
    assert hanging and len(workers) == 2
    assert eventually(lambda: all(map(is_gone, workers)))


def test_a_worker_may_print_and_imports_nothing_from_the_working_folder(tmp_path, monkeypatch, capfd):
    class Chatty(Echo):
        def step(self, action):
            os.write(1, b"stepped\n")
            return super().step(action)

    (tmp_path / "cloudpickle.py").write_text("raise SystemExit(9)")
    monkeypatch.setattr(sys, "path", [str(Path(folder).resolve()) for folder in sys.path])
    monkeypatch.chdir(tmp_path)
    gymnasium.register("Chatty-v0", Chatty, max_episode_steps=4)
    with closing(task_of("gymnasium", id="Chatty-v0", workers=1)) as task:
        assert task.observe(task.transition(task.reset(1), torch.ones(1, 2))).tolist() == [[5, 5]]
    assert "stepped" in capfd.readouterr().err
