"""Repeats the learning results of docs/results.md. Usage: python bench/learning.py [NAME_OR_PATTERN ...]

Each seed is a `fit` into runs/bench/; finished ones are skipped and broken ones resumed. The final metrics go to
bench/results/NAME.csv. Presets were tuned on seeds 0 to 3, so these start at 10.
"""

import csv
import statistics
import sys
from fnmatch import fnmatch
from pathlib import Path

from lit_qd.cli.main import main
from lit_qd.runs.folder import RunFolder

HERE = Path(__file__).parent
FIRST_SEED = 10
QD = ("qd_score", "coverage", "max_fitness")
GOAL = ("members_at_goal", "routes", "held_routes", "goal_episodes")
RETURN = ("return_best", "return_mean")
TWO_MODE = ("return_forward", "return_backward")
CONTROL = "algorithm=independent"
CARTPOLE, PENDULUM = f"{HERE}/configs/cartpole.yaml", f"{HERE}/configs/pendulum.yaml"

# Name: config and overrides, number of seeds, metrics.
EXPERIMENTS = {
    "maze_gda_qd": ("gda_qd_point_maze", 3, QD),
    "maze_map_elites_125k": ("map_elites_point_maze", 3, QD),
    "maze_map_elites_250k": ("map_elites_point_maze budget.evaluations=250_000", 3, QD),
    "maze_random_start_50k": ("map_elites_point_maze task.random_start=true budget.evaluations=50_000", 3, QD),
    "maze_random_start_250k": (
        "map_elites_point_maze task.random_start=true budget.evaluations=250_000",
        3,
        (*QD, "corrected_qd_score", "corrected_coverage"),
    ),
    "maze_untrained_surrogate": ("gda_qd_point_maze algorithm.surrogate.max_steps=0", 3, QD),
    "maze_no_imagination": ("gda_qd_point_maze algorithm=pga_me algorithm.p_mutation=0.9", 3, QD),
    "maze_es": ("map_elites_point_maze algorithm=es algorithm.batch_size=128 budget.evaluations=40_000", 3, QD),
    "maze_nsra_es": (
        "map_elites_point_maze algorithm=nsra_es algorithm.batch_size=128 budget.evaluations=40_000",
        3,
        (*QD, "reward_weight"),
    ),
    "maze_diayn": ("diayn_point_maze", 3, ("end_distance",)),
    "maze_diayn_reward_off": ("diayn_point_maze algorithm.skill_reward_scale=0", 3, ("end_distance",)),
    "walls_ppo_ddm": ("ddm_ppo_point_walls", 5, GOAL[:2]),
    "walls_ppo_independent": (f"ddm_ppo_point_walls {CONTROL}", 3, GOAL[:2]),
    "walls_td3_ddm": ("ddm_td3_point_walls", 5, GOAL[:2]),
    "walls_td3_independent": (f"ddm_td3_point_walls {CONTROL}", 5, GOAL[:2]),
    **{
        f"lake_{size}_{method}": (f"ddm_dqn_frozen_lake_{size} algorithm={method}", 5, GOAL)
        for size in ("4x4", "5x5", "8x8")
        for method in ("ddm", "independent")
    },
    "gym_mountain_car": (f"{HERE}/configs/mountain_car.yaml", 3, QD),
    "gym_cartpole_ddm_ppo": (CARTPOLE, 3, RETURN),
    "gym_cartpole_dqn": (
        f"{CARTPOLE} {CONTROL} learner=dqn algorithm.members=1 algorithm.evaluation_episodes=10 budget.env_steps=1e5",
        3,
        RETURN[:1],
    ),
    "gym_pendulum_td3": (PENDULUM, 3, RETURN[:1]),
    "gym_pendulum_sac": (f"{PENDULUM} learner=sac", 3, RETURN[:1]),
    "cheetah_td3": ("independent_td3_half_cheetah", 3, RETURN[:1]),
    "two_mode_ddm": ("ddm_td3_half_cheetah_two_mode", 3, TWO_MODE),
    "two_mode_independent": (f"ddm_td3_half_cheetah_two_mode {CONTROL}", 3, TWO_MODE),
    "trap_map_elites": ("map_elites_ant_trap", 3, QD),
    "trap_pga_me": ("pga_me_ant_trap", 3, QD),
    "trap_da_qd": ("gda_qd_ant_trap algorithm=da_qd", 3, QD),
    "trap_gda_qd": ("gda_qd_ant_trap", 3, QD),
    "trap_td3": ("independent_td3_ant_trap", 1, RETURN[:1]),
    "trap_es": ("es_ant_trap", 1, QD),
}


def run(name, seed):
    config, *overrides = EXPERIMENTS[name][0].split()
    folder = RunFolder(Path("runs", "bench", name, f"seed{seed}"))
    if not folder.finished:
        fresh = ["--config", config, *overrides, f"seed={seed}", "logger=none", "--out", str(folder.path)]
        if main(["fit", *(["--resume", str(folder.path)] if folder.config_file.exists() else fresh)]):
            sys.exit(f"{name}, seed {seed} did not finish")
    return {"seed": seed, **folder.summary()}


def measure(name):
    _, seeds, metrics = EXPERIMENTS[name]
    rows = [run(name, seed) for seed in range(FIRST_SEED, FIRST_SEED + seeds)]
    with (HERE / "results" / f"{name}.csv").open("w", newline="") as file:
        columns = ["seed", "device", "evaluations", "env_steps", *metrics]
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {key: round(value, 3) if isinstance(value, float) else value for key, value in row.items()} for row in rows
        )
    for metric in metrics:
        values = [row[metric] for row in rows]
        print(
            f"{name} {metric}: median {statistics.median(values):.6g} of",
            *(f"{value:.6g}" for value in values),
            flush=True,
        )


if __name__ == "__main__":
    for pattern in sys.argv[1:] or ["*"]:
        for name in EXPERIMENTS:
            if fnmatch(name, pattern):
                measure(name)
