"""The control: members that share a replay buffer and nothing else. With one member, the plain learner."""

from lit_qd import distributed
from lit_qd.algorithms.population import Population
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.learners import make_learner
from lit_qd.learners.base import Bonus
from lit_qd.settings.config import Config
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics


class Independent(Population):
    """A diversity method is this class with a `guide` step, which sets a bonus, a regulariser, or both."""

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        assert config.learner is not None
        learner = make_learner(self.task, self.members, config.learner)
        self.equip(learner, learner.explorer, learner.actor)

    def guide(self, episodes: Episodes) -> tuple[Bonus | None, Metrics]:
        """Runs between collecting and updating."""
        return None, {}

    def propose(self) -> Plan:
        return self.learner.explore(self.progress)

    def teach(self, episodes: Episodes, steps: int) -> Metrics:
        with self.timed("diversity"):
            bonus, metrics = self.guide(episodes)
        steps_each = steps / (self.members * distributed.world_size())
        return metrics | self.learner.learn(episodes, self.replay, bonus, steps_each)
