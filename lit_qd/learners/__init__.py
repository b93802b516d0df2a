"""TD3, PPO, DQN and SAC, each updating all members of a population at once."""

from lit_qd.learners.base import Learner
from lit_qd.learners.dqn import Dqn
from lit_qd.learners.ppo import Ppo
from lit_qd.learners.sac import Sac
from lit_qd.learners.td3 import Td3
from lit_qd.settings.learners import LearnerSettings
from lit_qd.tasks.base import Task

LEARNERS: dict[str, type[Learner]] = {"td3": Td3, "ppo": Ppo, "dqn": Dqn, "sac": Sac}


def make_learner(task: Task, members: int, settings: LearnerSettings) -> Learner:
    return LEARNERS[settings.name](task, members, settings)
