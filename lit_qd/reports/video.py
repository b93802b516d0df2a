"""One episode of one policy as a video."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import imageio.v3 as imageio
import numpy as np
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from torch import Tensor

from lit_qd.collection.episodes import judged, summarise
from lit_qd.errors import InputError, RunError
from lit_qd.networks.actor import Actor
from lit_qd.reports.evaluation import playing
from lit_qd.reports.figures import CHOSEN, style
from lit_qd.reports.paths import true_to_scale
from lit_qd.reports.scene import scene_of
from lit_qd.runs.files import replacing
from lit_qd.runs.policies import Policies
from lit_qd.seeding import SEEDS
from lit_qd.settings.config import Config
from lit_qd.settings.tasks import AntArenaSettings, LocomotionSettings, MujocoSettings
from lit_qd.tasks.adapters.gym_task import GymnasiumTask

WIDTH, HEIGHT = 480, 368
MOST_FRAMES = 400
MOST_FPS = 30
PATH_SECONDS = 5
MUJOCO_TASKS = (MujocoSettings, LocomotionSettings, AntArenaSettings)
GL_HINT = (
    "To draw without a display, install EGL (Debian and Ubuntu: apt-get install libegl1 libgl1 libgl1-mesa-dri), "
    "or install OSMesa (apt-get install libosmesa6) and set MUJOCO_GL=osmesa. --path draws the path alone, with no GL."
)


class Clip(NamedTuple):
    frames: list[np.ndarray]  # each [height, width, 3], bytes
    fps: float
    steps: int
    episode_return: float


def record(config: Config, policies: Policies, index: int, seed: int, path_only: bool) -> Clip:
    """With the task's own renderer if it has one; otherwise the path over the layout."""
    settings = config.task
    with playing(config, policies, seed) as play:
        task = play.task
        weights = policies.weights[index : index + 1]
        if isinstance(task.unwrapped, GymnasiumTask) and not path_only and (env := task.unwrapped.filmed()):
            return _gymnasium_clip(task, env, play.actor, weights, seed)
        played = play(weights)
        steps = int(played.length)
        states = played.state[0, 0, : steps + 1]  # [time, state_size]
        states = states[states.isfinite().all(1)]
        if isinstance(settings, MUJOCO_TASKS) and not path_only:
            simulated: Any = task
            stride = _stride(steps, 1 / simulated.step_seconds)
            frames = _mujoco_frames(simulated, simulated.qpos(states[::stride]).numpy())
            fps = 1 / (stride * simulated.step_seconds)
        else:
            stride = _stride(steps, steps / PATH_SECONDS)
            frames = _path_frames(policies.header.layout, task.position(states).numpy(), stride)
            fps = max(4, len(frames) / PATH_SECONDS)
        return Clip(frames, fps, steps, float(played.fitness))


def save(clip: Clip, path: Path) -> None:
    suffix = path.suffix.lower()
    options: dict[str, Any] = (
        {"plugin": "pillow", "duration": 1000 / clip.fps, "loop": 0}
        if suffix == ".gif"
        else {"plugin": "FFMPEG", "fps": clip.fps, "macro_block_size": 2}
    )
    encoded = imageio.imwrite("<bytes>", clip.frames, extension=suffix, is_batch=True, **options)
    with replacing(path) as file:
        file.write(encoded)


def _stride(steps: int, steps_a_second: float) -> int:
    return max(1, -(-steps // MOST_FRAMES), round(steps_a_second / MOST_FPS))


def _path_frames(layout: dict[str, Any], positions: np.ndarray, stride: int) -> list[np.ndarray]:
    with style():
        canvas = FigureCanvasAgg(Figure(figsize=(WIDTH / 80, HEIGHT / 80), dpi=80, layout="constrained"))
        axes = canvas.figure.add_subplot()
        true_to_scale(scene_of(layout, positions)).draw(axes)
        (line,) = axes.plot([], [], "-o", color=CHOSEN, markevery=[-1], markersize=9, animated=True)
        canvas.draw()
    background, frames = canvas.copy_from_bbox(canvas.figure.bbox), []
    for end in (*range(1, len(positions), stride), len(positions)):
        canvas.restore_region(background)
        line.set_data(positions[:end].T)
        axes.draw_artist(line)
        frames.append(np.asarray(canvas.buffer_rgba())[..., :3].copy())
    return frames


@contextmanager
def _needing_gl() -> Iterator[None]:
    # Each backend has its own exception for a missing library.
    try:
        yield
    except Exception as error:
        raise RunError(f"MuJoCo cannot start OpenGL ({type(error).__name__}: {error}).\n{GL_HINT}") from error


def _mujoco_frames(task: Any, poses: np.ndarray) -> list[np.ndarray]:
    """`poses`: `[frames, nq]`. The task aims the camera."""
    import mujoco

    model = task.model
    data, camera, options, frames = mujoco.MjData(model), mujoco.MjvCamera(), mujoco.MjvOption(), []
    if task.keyframe >= 0:
        mujoco.mj_resetDataKeyframe(model, data, task.keyframe)  # for its mocap bodies
    # A fast runner would leave the drawn floor behind, so it has no edge. Its squares then need a size in metres.
    floors = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
    edged = floors & (model.geom_size[:, 0] > 0) & (model.geom_matid >= 0)
    model.mat_texrepeat[model.geom_matid[edged]] = 1
    model.geom_size[floors, :2] = 0
    # Files keep collision shapes in hidden groups, and some have no others.
    groups = model.geom_group[model.body_treeid[model.geom_bodyid] >= 0].clip(0, len(options.geomgroup) - 1)
    options.geomgroup[groups] |= not options.geomgroup[groups].any()
    buffer = model.vis.global_
    buffer.offwidth, buffer.offheight = max(buffer.offwidth, WIDTH), max(buffer.offheight, HEIGHT)
    with _needing_gl():
        renderer = mujoco.Renderer(model, HEIGHT, WIDTH)
    with renderer:
        # Without a GPU, these two take four fifths of the time.
        for effect in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            renderer.scene.flags[effect] = False
        for pose in poses:
            data.qpos[:] = pose
            mujoco.mj_forward(model, data)
            task.aim(camera, data)
            renderer.update_scene(data, camera, options)
            frames.append(renderer.render())
    return frames


def _gymnasium_clip(task: Any, env: gymnasium.Env, actor: Actor, weights: Tensor, seed: int) -> Clip:
    """`task` is a `GymnasiumTask`, or is laid over one."""
    rate = env.metadata.get("render_fps") or MOST_FPS
    stride, over = _stride(task.episode_length, rate), False
    layers, states, actions = actor.playable(weights), [task.start_from(np.array([seed % SEEDS]))], []
    frames = [_gymnasium_frame(env)]
    while not over:
        actions.append(actor.head(actor.mlp.forward(layers, task.observe(states[-1]).unsqueeze(0)))[0])
        states.append(task.transition(states[-1], actions[-1]))
        over = len(actions) == task.episode_length or bool(task.ended(states[-1]))
        if over or len(actions) % stride == 0:
            frames.append(_gymnasium_frame(env))
    played = judged(task, summarise(task, torch.cat(states)[None, None], torch.cat(actions)[None, None]))
    return Clip(frames, rate / stride, len(actions), float(played["fitness"]))


def _gymnasium_frame(env: gymnasium.Env) -> np.ndarray:
    if hasattr(env.unwrapped, "mujoco_renderer"):
        with _needing_gl():
            return np.array(env.render())
    try:
        return np.array(env.render())
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"The environment cannot draw itself: {error}. --path draws its path alone.") from error
