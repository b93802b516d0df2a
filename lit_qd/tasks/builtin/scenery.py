"""What a robot's file may lack: the ground, and a sky and a light for videos."""

import mujoco

NAME = "lit_qd/floor"
EVERY_KIND = 2**31 - 1


def add_floor(spec: mujoco.MjSpec, height: float, robot_size: float) -> None:
    """It takes the file's default friction, as a floor written there would. Its squares show motion in a video."""
    colours = {"rgb1": [0.82, 0.84, 0.87], "rgb2": [0.68, 0.71, 0.76], "width": 64, "height": 64}
    spec.add_texture(
        name=NAME, type=mujoco.mjtTexture.mjTEXTURE_2D, builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER, **colours
    )
    material = spec.add_material(name=NAME, texuniform=True, texrepeat=[2 / robot_size] * 2)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = NAME
    spec.worldbody.add_geom(
        name=NAME,
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        pos=[0, 0, height],
        size=[0, 0, robot_size],
        contype=EVERY_KIND,
        conaffinity=EVERY_KIND,
        condim=3,
        group=0,
        material=NAME,
        rgba=[0.5, 0.5, 0.5, 1],  # MuJoCo's default, which lets the material show
    )


def add_daylight(spec: mujoco.MjSpec) -> None:
    sky = mujoco.mjtTexture.mjTEXTURE_SKYBOX
    if not any(texture.type == sky for texture in spec.textures):
        colours = {"rgb1": [0.62, 0.75, 0.92], "rgb2": [1, 1, 1], "width": 64, "height": 64}
        spec.add_texture(name="lit_qd/sky", type=sky, builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT, **colours)
    if not spec.lights:
        spec.worldbody.add_light(dir=[0.2, 0.3, -1], diffuse=[0.5] * 3, type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
