"""The tables of docs/results.md."""

from pathlib import Path
from typing import NamedTuple

CONFIGS = Path(__file__).parent / "configs"

QD = ("qd_score", "coverage", "max_fitness")
CORRECTED = ("corrected_qd_score", "corrected_coverage", "corrected_max_fitness")
ROUTES = ("members_at_goal", "routes", "held_routes")
RETURN = ("return_best", "return_mean")
TWO_MODE = ("return_forward", "return_backward")


class Row(NamedTuple):
    arguments: str
    """What follows `fit --config`."""
    seeds: int


class Table(NamedTuple):
    """Named rows on one task. Tables that use the same name share its runs."""

    rows: dict[str, Row]
    metrics: tuple[str, ...]
    against: str = "env_steps"


def methods(prefix, preset, seeds, **baselines):
    """DDM, its control, and each baseline with its own settings."""
    chosen = {"ddm": "", "independent": ""} | baselines
    return {f"{prefix}_{name}": Row(f"{preset} algorithm={name} {own}", seeds) for name, own in chosen.items()}


def beside_one(prefix, preset):
    """DDM, and one plain learner with a member's share of the steps."""
    one = f"{CONTROL} algorithm.members=1 budget.env_steps=300_000"
    return {f"{prefix}_ddm": Row(preset, 1), f"{prefix}_one": Row(f"{preset} {one}", 1)}


RAW = "standardise_observations=false"
MAZE = "map_elites_point_maze"
EQUAL_STEPS = "budget.env_steps=6_250_000"  # 25,000 whole episodes
ES = f"algorithm.batch_size=128 {EQUAL_STEPS}"
PLAIN = "diayn_point_maze algorithm=independent algorithm.members=1 learner.episodes=5"
MAZE_ROWS = {
    "maze_gda_qd": Row("gda_qd_point_maze", 3),
    "maze_pga_me": Row(f"{MAZE} algorithm=pga_me algorithm.p_mutation=0.9 algorithm.critic.steps=150 {EQUAL_STEPS}", 3),
    "maze_map_elites_250k": Row(f"{MAZE} budget.evaluations=250_000", 5),
    "maze_cma_mae": Row(f"{MAZE} algorithm=cma_mae {EQUAL_STEPS}", 3),
    **{f"maze_{name}": Row(f"{MAZE} algorithm={name} {ES}", 3) for name in ("es", "ns_es", "nsr_es", "nsra_es")},
    "maze_diayn": Row(f"diayn_point_maze {RAW}", 5),
    "maze_smerl": Row(f"smerl_point_maze {RAW}", 5),
    "maze_td3": Row(f"{PLAIN} learner=td3 {RAW}", 5),
    "maze_sac": Row(f"{PLAIN} {RAW}", 5),
}
RANDOM_START = f"{MAZE} algorithm.iso_sigma=0.01 task.random_start=true archive.replay_share=0"
STEADY = f"{MAZE} task.random_start=true budget.evaluations=50_000"
TUNED_PGA = "algorithm.p_mutation=0.9 " + " ".join(
    f"algorithm.critic.{pair}" for pair in ("discount=0.9", "tau=0.05", "saturation_cost=0.05", "child_steps=10")
)

TRAP_ROWS = {
    "trap_gda_qd": Row("gda_qd_ant_trap", 3),
    "trap_map_elites": Row("map_elites_ant_trap", 3),
}

WALLS = "ddm_ppo_point_walls"
LAKE_BASELINES = {"dvd": "", "p3s": "", "qd_rl": "algorithm.period=50 algorithm.novelty_weight=0.1"}
PENDULUM, CARTPOLE = CONFIGS / "pendulum.yaml", CONFIGS / "cartpole.yaml"
CONTROL = "algorithm=independent"

TABLES = {
    "point_maze": Table(MAZE_ROWS, QD),
    "point_maze_controls": Table(
        {
            "maze_map_elites": Row(f"{MAZE} {EQUAL_STEPS}", 5),
            "maze_diayn": MAZE_ROWS["maze_diayn"],
            "maze_diayn_reward_off": Row(f"diayn_point_maze {RAW} algorithm.skill_reward_scale=0", 3),
        },
        (*QD, "end_distance"),
    ),
    "point_maze_random_start": Table(
        {f"maze_random_start_{k}k": Row(f"{RANDOM_START} budget.evaluations={k}_000", 3) for k in (50, 250)},
        QD,
    ),
    "point_maze_steady": Table(
        {
            "steady_gda_qd": Row("gda_qd_point_maze task.random_start=true budget.evaluations=50_000", 3),
            "steady_map_elites": Row(STEADY, 3),
            "steady_map_elites_no_replays": Row(f"{STEADY} archive.replay_share=0", 3),
        },
        ("coverage", *CORRECTED),
        "evaluations",
    ),
    "ant_maze": Table(
        {f"ant_maze_{name}": Row(f"{name}_ant_maze", 1) for name in ("gda_qd", "map_elites")},
        (*QD, "min_goal_distance"),
        "evaluations",
    ),
    "ant_trap": Table(TRAP_ROWS, QD, "evaluations"),
    "ant_trap_raw": Table(
        {
            "trap_map_elites_125k": Row(f"map_elites_ant_trap {RAW} budget.evaluations=125_000", 3),
            "trap_pga_me": Row(f"pga_me_ant_trap {RAW} {TUNED_PGA}", 3),
        },
        QD,
        "evaluations",
    ),
    "ant_trap_deceived": Table({"trap_td3": Row(f"independent_td3_ant_trap {RAW}", 1)}, (*QD, "return_best")),
    "point_walls_published": Table({"walls_paper": Row(f"paper/{WALLS}", 3)}, ROUTES),
    "point_walls_td3": Table(methods("walls_td3", "ddm_td3_point_walls", 3), ROUTES),
    **{
        f"lake_{size}": Table(
            methods(f"lake_{size}", f"ddm_dqn_frozen_lake_{size}", 5, **LAKE_BASELINES), ("goal_episodes", *ROUTES)
        )
        for size in ("4x4", "5x5", "8x8")
    },
    "half_cheetah_delayed": Table(methods("delayed", "ddm_td3_half_cheetah task.reward_delay=1000", 1), RETURN),
    "ant": Table(beside_one("ant", "ddm_td3_ant"), RETURN),
    "ant_two_mode": Table(beside_one("ant_two_mode", "ddm_td3_ant_two_mode"), TWO_MODE),
    "humanoid": Table(beside_one("humanoid", "ddm_sac_humanoid"), RETURN),
    "half_cheetah": Table({"cheetah_td3": Row(f"independent_td3_half_cheetah {RAW}", 3)}, RETURN),
    "pendulum": Table(
        {f"gym_pendulum_{name}": Row(f"{PENDULUM} {RAW} learner={name}", 3) for name in ("td3", "sac")}
        | {"gym_pendulum_td3_standardised": Row(str(PENDULUM), 3)},
        RETURN,
    ),
    "cartpole": Table(
        {
            "gym_cartpole_ddm_ppo": Row(str(CARTPOLE), 3),
            "gym_cartpole_dqn": Row(
                f"{CARTPOLE} {CONTROL} {RAW} learner=dqn algorithm.members=1 algorithm.evaluation_episodes=10 "
                "budget.env_steps=1e5",
                3,
            ),
        },
        RETURN,
    ),
    "mountain_car": Table({"gym_mountain_car": Row(str(CONFIGS / "mountain_car.yaml"), 1)}, QD),
}
