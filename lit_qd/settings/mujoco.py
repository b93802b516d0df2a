"""Settings that MuJoCo tasks share, and those of a user's own robot."""

from typing import Any

from pydantic import Field, field_validator

from lit_qd.settings.base import NonNegative, Settings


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
        return dict(key.rsplit(":", 1) if value is None and ":" in key else (key, value) for key, value in pairs)

    @property
    def changes_physics(self) -> bool:
        return bool(self.actuator_scale) or self.gravity_scale != 1 or self.friction_scale != 1


class RobotSettings(PhysicsSettings):
    xml: str
