"""What a task is: a few tensor functions of a flat state."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Literal

from torch import Tensor, nn

from lit_qd.errors import InputError
from lit_qd.memory import require_batch
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.seeding import draw_seed
from lit_qd.settings.tasks import Segment, TaskSettings
from lit_qd.tasks.flat_returns import FlatReturns
from lit_qd.tasks.frames import WorldFrame
from lit_qd.tasks.streams import Stream, global_streams, unmoved

if TYPE_CHECKING:
    from lit_qd.tasks.episode_functions import EpisodeFunctions


class Task(nn.Module):
    """An environment as functions of a state `[..., state_size]`, float32.

    The state holds all that observation, reward, ending and descriptor read. Only `reset` and `transition`
    may touch a simulator. The other functions serve real and imagined episodes alike, so they take any
    leading axes and work on the state's device, without a host sync.
    """

    tensorised: ClassVar[bool] = True
    """`reset` and `transition` are plain tensor functions too, so they can be compiled and run on a GPU.
    Otherwise the task keeps simulators of its own, and these two take and give CPU tensors."""

    threaded: ClassVar[bool] = False
    """`transition` runs threads of its own, so torch leaves it the cores."""

    state_size: int
    readouts: int = 0
    """How many trailing state columns only report on the step just taken (a contact, a reward).
    A surrogate predicts them outright and does not take them as input."""
    observations: tuple[ObservationPart, ...]
    actions: ActionSpace
    noisy: bool = False
    """Whether one policy's episodes differ from each other. For a user's task, it is measured."""
    noisy_steps: bool = True
    """Whether episodes may differ even from one start state."""
    findings: tuple[str, ...] = ()
    """What was noticed, and made right, in a user's task: plain sentences."""
    found_streams: list[Stream] | None = None
    """The random generators that a user's task holds."""
    flat_returns: FlatReturns | None = None
    """Set for a user's task whose reward has not been seen to vary."""
    probed_steps: ClassVar[int] = 1000
    """The most steps of an episode that the probe plays."""
    being_probed: bool = False
    seeded_by_episode: ClassVar[bool] = False
    """Whether an episode's luck is its own, whatever is played beside it."""
    descriptor_bounds: tuple[tuple[float, float], ...] | None = None
    descriptor_names: tuple[str, ...] = ()
    """A label for each axis, such as "final x". Without any, they are numbered."""
    descriptor_reduce: Literal["final", "mean", "episode"] = "final"
    starts_on_bounds: bool = False
    """If so, many descriptors fall outside by design, and nobody is warned."""
    has_goal: bool = False
    """Whether `at_goal` and `routes` are defined."""
    names_ways: bool = False
    """Whether `ways_taken` is defined."""
    episode_functions: EpisodeFunctions | None = None
    """The user's functions of a whole episode. They replace what `reward` and `describe` add up to."""
    most_at_once: int | None = None
    """How many episodes it can play side by side, if there is a limit."""

    def __init__(self, settings: TaskSettings, episode_length: int | None = None) -> None:
        super().__init__()
        length = settings.episode_length or episode_length
        if length is None:
            raise InputError("The environment has no time limit. Set task.episode_length to the most steps allowed.")
        self.episode_length = length
        self.reward_delay = settings.reward_delay

    @property
    def observation_size(self) -> int:
        return sum(part.size for part in self.observations)

    @property
    def descriptor_is_position(self) -> bool:
        """Whether pictures can draw the archive over the layout."""
        return self.descriptor_reduce == "final" and len(self.descriptor_bounds or ()) == 2

    @property
    def unwrapped(self) -> Task:
        """The task as it was built, before a config gave it memory, another reward or another descriptor."""
        return self

    def require_room_for(self, episodes: int, remedy: str) -> None:
        require_batch(episodes, self.episode_length, 3 * (self.state_size + self.actions.size), remedy)

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        """Start states `[count, state_size]`, drawn from torch's global random stream alone.

        With `where`, `[count]` booleans, a task with simulators restarts only those; the other rows of
        the result are not read.
        """
        raise NotImplementedError

    def shared_starts(self, policies: int, episodes: int) -> Tensor | None:
        """As `reset(policies * episodes)`, but every policy's n-th episode will meet the same luck.

        None if one batch cannot give that.
        """
        if not self.noisy:
            return self.reset(policies * episodes)
        if self.tensorised and not self.noisy_steps:
            return self.reset(episodes).repeat(policies, 1)
        return None

    def with_seeded_luck[Played](self, count: int, play: Callable[[], Played]) -> Played:
        """Calls `play`, which starts and plays `count` episodes, so that all their luck follows from torch's stream."""
        if self.found_streams is None:
            return play()
        with unmoved([*global_streams(), *self.found_streams], draw_seed()):
            return play()

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        """`[count, state_size]`, `[count, actions.size]` -> the next state, as a fresh tensor.

        Rows whose episode has ended may hold anything, so a simulator skips them. A failed simulation gives NaN.
        """
        raise NotImplementedError

    def observe(self, state: Tensor) -> Tensor:
        """`[..., state_size]` -> `[..., observation_size]`."""
        return state[..., : self.observation_size]

    def raw_observation(self, state: Tensor) -> Tensor:
        """As `observe`, without the memory."""
        return self.observe(state)

    def info(self, state: Tensor) -> dict[str, Tensor]:
        """Named parts of the state, for functions of a whole episode: `[...]` or `[..., size]` each."""
        return {}

    def completed(self, state: Tensor, action: Tensor, predicted: Tensor) -> Tensor:
        """A predicted next state, with the columns that follow by rule put right. A surrogate need not learn those."""
        return predicted

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        """`[...]`."""
        raise NotImplementedError

    def terminated(self, next_state: Tensor) -> Tensor:
        """`[...]` booleans: a true ending, after which no value follows."""
        return next_state.new_zeros(next_state.shape[:-1]).bool()

    def ended(self, next_state: Tensor) -> Tensor:
        """`[...]` booleans: a true ending, or a cut-off that comes before `episode_length`."""
        return self.terminated(next_state)

    def describe(self, state: Tensor) -> Tensor:
        """`[..., descriptor_size]`: an episode's descriptor is the last or the mean of these."""
        return state[..., :0]

    def position(self, state: Tensor) -> Tensor:
        """`[..., 2]`: where a picture draws this state."""
        return state[..., :2]

    def constrain(self, state: Tensor) -> Tensor:
        """The nearest possible state to one that a surrogate predicted."""
        return state

    def body_frame(self) -> WorldFrame | None:
        """Coordinates in which the dynamics are easier to learn than the state's own, if there are any."""
        return None

    def at_goal(self, state: Tensor) -> Tensor:
        """`[...]` booleans."""
        raise NotImplementedError

    def routes(self, states: Tensor) -> list[str]:
        """A name for the way that each episode took: `[episodes, time + 1, state_size]`, the last repeated."""
        raise NotImplementedError

    def ways_taken(self) -> list[str]:
        """How each episode since the last `reset` has succeeded; empty if it has not.

        This is no part of the state, so that nothing can learn from it.
        """
        raise NotImplementedError

    def member_scores(self, states: Tensor, actions: Tensor, alive: Tensor) -> dict[str, Tensor]:
        """Further scores, each `[members, episodes]`. A population logs the best member's mean of each.

        `states` is `[members, episodes, time + 1, state_size]`; the others have `time` steps.
        """
        return {}

    def archive_metrics(self, descriptors: Tensor) -> dict[str, float]:
        """Further metrics, from an archive's descriptors `[elites, descriptor_size]`."""
        return {}

    def layout(self) -> Layout:
        """What pictures draw under positions."""
        return {}

    def close(self) -> None:
        """Stop any worker processes."""


def is_built_in(task: Task) -> bool:
    return type(task.unwrapped).__module__.startswith("lit_qd.tasks.builtin.")


Layout = dict[str, list[Segment] | float | str]
"""JSON data. `walls`: segments. `wall_width`: their width in task units. `goals`, `holes` and `arena`: boxes, each
as its two corners. `y_axis`: "down" for a map that is read from the top. `x_label`, `y_label`."""
