"""Settings that MuJoCo tasks share, and those of a user's own robot."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from lit_qd.settings.base import ImportPath, Interval, NonNegative, Positive, Real, Settings

CONTROL_COST = 0.01


class PhysicsSettings(Settings):
    """Damage to a MuJoCo robot, and changes to its world."""

    actuator_scale: dict[str, NonNegative] = Field(default_factory=dict)
    """Multiplies actuators' forces. A key is an actuator's name, its joint's, its number, or a pattern such as FL_*."""
    gravity_scale: NonNegative = 1.0
    friction_scale: NonNegative = 1.0
    """Multiplies the friction of every contact."""

    @field_validator("actuator_scale", mode="before")
    @classmethod
    def _as_typed(cls, scales: Any) -> Any:
        """YAML reads `{hip:0}` as the key `hip:0` with no value, and an actuator's number as no text."""
        if not isinstance(scales, dict):
            return {} if scales is None else scales
        pairs = ((str(key), value) for key, value in scales.items())
        return dict(key.rpartition(":")[::2] if value is None and ":" in key else (key, value) for key, value in pairs)

    @property
    def changes_physics(self) -> bool:
        return bool(self.actuator_scale) or self.gravity_scale != 1 or self.friction_scale != 1


class _Terms(Settings):
    function: ImportPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _written_short(cls, given: Any) -> Any:
        if isinstance(given, str) and re.search("[.:]", given):
            return {"function": given}
        return {} if given is None else given if isinstance(given, dict) else cls._from_names(given)

    @classmethod
    def _from_names(cls, given: Any) -> dict[str, Any]:
        raise ValueError(f"should be a function such as my_module.fn, or hold some of {', '.join(cls.model_fields)}")


class RewardTerms(_Terms):
    """A step's reward is the weighted sum of these terms, plus `function(state, action, next_state)`."""

    forward: Real | None = None
    """Speed along x. Default: 1, or 0 beside a function or a goal."""
    sideways: Real = 0.0
    """Speed along y."""
    speed: Real = 0.0
    """Speed over the floor, in any direction."""
    height: Real = 0.0
    upright: Real = 0.0
    alive: Real = 0.0
    control: Real | None = None
    """A cost on the mean squared action. Default: 0.01, or 0 beside a function."""
    goal: Annotated[tuple[Real, ...], Field(min_length=2, max_length=3)] | None = None
    """A point, [x, y] or [x, y, z]. The distance to it is a cost."""

    @classmethod
    def _from_names(cls, given: Any) -> dict[str, Any]:
        """Those terms alone, each with the weight 1."""
        names, known = given if isinstance(given, list) else [given], [*cls.model_fields.keys() - {"function", "goal"}]
        if not names or any(name not in known for name in names):
            return super()._from_names(given)
        return {"forward": 0, "control": 0} | dict.fromkeys(names, 1)

    @property
    def weights(self) -> dict[str, float]:
        """Those that count."""
        weights = self.model_dump(exclude={"function", "goal"}) | {"goal": float(self.goal is not None)}
        defaults = {"forward": float(not (self.function or self.goal)), "control": CONTROL_COST * (not self.function)}
        filled = {name: defaults[name] if weight is None else weight for name, weight in weights.items()}
        return {name: weight for name, weight in filled.items() if weight}


class EndingTerms(_Terms):
    """An episode ends early when any of these holds, or `function(state)` does."""

    tilt: Annotated[Positive, Field(le=180)] | None = None
    """Degrees from the start pose. Default: 60 for a robot that stands on legs, and otherwise 180, which is never."""
    height: Interval | None = None
    """The heights that are allowed."""


class ObservationTerms(_Terms):
    """Policies see these parts, and then `function(state)`."""

    parts: tuple[Literal["qpos", "qvel", "act", "position", "contacts", "sensors"], ...] | None = None
    """Default: qpos, qvel, act and sensors, or none beside a function."""

    @classmethod
    def _from_names(cls, given: Any) -> dict[str, Any]:
        return {"parts": [given] if isinstance(given, str) else given}

    @model_validator(mode="after")
    def _sees_something(self) -> Self:
        if self.parts == () and not self.function:
            raise ValueError("needs a part or a function")
        return self


class RobotSettings(PhysicsSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    xml: str
    """An MJCF file."""
    keyframe: str | None = "auto"
    """The start, by name or number. `auto` is `home` or `stand`, or else the first. Null is the model's own pose."""
    start_noise: NonNegative = 0.0
    """As in Gymnasium: uniform on positions, and normal on velocities."""
    step_seconds: Positive = 0.04
    """The time between actions, rounded to whole simulator steps."""
    timestep: Positive | None = None
    """Replaces the file's."""
    servo_reach: Positive | None = None
    """Radians from the start pose that a hinge's servo may be sent. Default: see `Anatomy.control_ranges`."""
    feet: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Geoms or bodies, or patterns. Default: the ends of the limbs that the robot stands on."""
    body: str | None = None
    """The body or site whose position, speed and tilt count. Default: the base, or the tip of a fixed robot."""
    sensors: tuple[str, ...] = ()
    """The file's sensors that the state should carry."""
    reach: Positive | None = None
    """The position descriptor spans this many metres each way from the start. Default: by the robot's size."""
    observation: ObservationTerms = Field(default_factory=ObservationTerms)
    reward: RewardTerms = Field(default_factory=RewardTerms)
    ending: EndingTerms = Field(default_factory=EndingTerms)

    @field_validator("feet", "sensors", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @property
    def functions(self) -> list[str]:
        return [terms.function for terms in (self.observation, self.reward, self.ending) if terms.function]
