from fractions import Fraction

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from lit_qd.tasks.builtin.point_walls import segments_touch
from tests.tasks.support import play, random_actions, states_of, task_of


def script(*legs):
    """(steps, dx, dy) legs -> `[steps, 1, 2]`."""
    return torch.tensor([[[dx, dy]] for steps, dx, dy in legs for _ in range(steps)]).float()


def drifting(task, steps, count):
    """Actions that hold a direction for a while, a third of them on a coarse grid, so as to meet ends and corners."""
    actions = (1.5 * random_actions(task, steps // 5, count)).clamp(-1, 1).repeat_interleave(5, dim=0)
    actions[:, ::3] = actions[:, ::3].round()
    return actions


@pytest.mark.parametrize(
    ("start", "action", "end"),
    [
        ((0, -0.85), (1, -0.5), (0.1, -0.9)),
        ((0, -0.55), (1, 1), (0.1, -0.5)),  # Stopped by the lower face, and sliding.
        ((0, -0.45), (-1, -1), (-0.1, -0.49)),  # Stopped by the upper face.
        ((0, -0.5), (1, 0), (0.1, -0.5)),
        ((0, -0.5), (0, -1), (0, -0.6)),
        ((-0.6, -0.55), (0, 1), (-0.6, -0.45)),  # Beside the wall.
        ((-0.58, -0.55), (1, 1), (-0.48, -0.45)),  # Past its end before x reaches it.
        ((1, -0.55), (1, 1), (1, -0.5)),  # No way round at the arena's edge.
        ((0.95, 0.95), (1, 1), (1, 1)),
    ],
)
def test_maze_moves(start, action, end):
    after = task_of("point_maze").transition(torch.tensor([start]).float(), torch.tensor([action]).float())
    assert_close(after, torch.tensor([end]).float())


def test_no_maze_path_passes_a_wall():
    task = task_of("point_maze")
    states = states_of(task, drifting(task, 250, 2000))
    (x0, y0), (x1, y1) = states[:-1].double().unbind(-1), states[1:].double().unbind(-1)
    assert states.abs().max() <= 1
    for (left, right), (bottom, _) in task.settings.walls:
        face = float(torch.tensor(bottom))
        crossing = (x0 + (face - y0) / (y1 - y0) * (x1 - x0))[(y0 <= face) != (y1 <= face)]
        # The wall's free end is the one inside the arena.
        assert len(crossing) > 100
        assert (crossing < left + 1e-6).all() if right == 1 else (crossing > right - 1e-6).all()


def test_the_maze_ends_at_its_goal_and_pays_minus_the_distance():
    legs = [(6, -1, 0), (5, 0, 1), (12, 1, 0), (11, 0, 1), (1, 0, 0.5), (15, -1, 0)]
    episodes = play(task_of("point_maze"), script(*legs))
    assert (episodes["length"], episodes["terminated"]) == (46, True)
    assert_close(episodes["descriptor"][0], torch.tensor([-0.5, 0.8]))
    assert float(episodes["reward"][0, 0]) == pytest.approx(-((0.4**2 + 1.65**2) ** 0.5))


def test_maze_starts():
    assert_close(task_of("point_maze").reset(2), torch.tensor([[0, -0.85]] * 2))
    starts = task_of("point_maze", random_start=True).reset(5000)
    assert_close(torch.stack(starts.aminmax(dim=0)), torch.tensor([[-0.1, -1], [0.1, -0.7]]), atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("legs", "length", "fitness", "end", "route"),
    [
        ([(50, 0, 0)], 50, -10, (0, 0), "none"),
        ([(50, -1, 0)], 50, -12, (-2, 0), "none"),
        ([(50, 1, 0)], 10, -105.5, (4.5, 0), "none"),
        ([(3, 1, 1), (13, 1, 0), (34, 1, -1)], 19, 99.5, (9.5, 0), "upper gap"),
        ([(3, 1, -1), (13, 1, 0), (34, 1, 1)], 19, 99.5, (9.5, 0), "lower gap"),
        ([(10, 0, 1), (20, 1, 0), (20, 0, -1)], 39, 99.5, (10, 0.5), "above"),
        ([(3, 1, 1), (9, 1, 0), (6, -1, 0), (12, 0, -1), (14, 1, 0), (6, 0, 0)], 50, -4.5, (10, -4.5), "below"),
    ],
)
def test_walls_episodes(legs, length, fitness, end, route):
    task = task_of("point_walls")
    episodes = play(task, script(*legs))
    assert (episodes["length"], episodes["terminated"], episodes["fitness"]) == (length, True, fitness)
    assert episodes["reward"].count_nonzero() == 1
    assert_close(task.observe(episodes["state"][0, -1]), torch.tensor([*end, length / 50]))
    assert task.routes(episodes["state"]) == [route]


def test_no_path_passes_a_u_shaped_wall():
    task = task_of("point_walls")
    actions = drifting(task, 50, 3000)
    actions[:10, :, 0] = actions[:10, :, 0].abs()
    states = states_of(task, actions)[..., :2].double()
    before, after = states[:-1], states[1:]
    for wall in torch.tensor(task.settings.walls).double():
        across = int(wall[0, 1] == wall[1, 1])
        a, b = before[..., across] - wall[0, across], after[..., across] - wall[0, across]
        along = torch.lerp(before[..., 1 - across], after[..., 1 - across], a / (a - b))[(a * b <= 0) & (a != b)]
        assert len(along) > 100
        assert not ((along > wall[0, 1 - across] + 1e-6) & (along < wall[1, 1 - across] - 1e-6)).any()


def touch_exactly(a, b, c, d):
    """On a grid this small, segments that meet do so at a multiple of 1 / |determinant| along the first."""
    (ux, uy), (vx, vy) = (b[0] - a[0], b[1] - a[1]), (d[0] - c[0], d[1] - c[1])
    parts = abs(ux * vy - uy * vx) or 12
    for part in range(parts + 1):
        x, y = a[0] + Fraction(part, parts) * ux, a[1] + Fraction(part, parts) * uy
        if (x - c[0]) * vy == (y - c[1]) * vx and (x - c[0]) * (x - d[0]) <= 0 >= (y - c[1]) * (y - d[1]):
            return True
    return False


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.tuples(*[st.tuples(st.integers(-2, 2), st.integers(-2, 2))] * 4))
def test_segments_touch_agrees_with_exact_arithmetic(points):
    assert bool(segments_touch(*torch.tensor(points).float())) == touch_exactly(*points)
