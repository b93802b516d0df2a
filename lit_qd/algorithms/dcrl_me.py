"""DCRL-ME: Faldor et al., "Synergizing Quality-Diversity with Descriptor-Conditioned Reinforcement Learning"."""

import torch

from lit_qd.algorithms.map_elites import MapElites
from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.replay import Replay
from lit_qd.errors import InputError
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.qd.emitters.conditioned import ConditionedActor, ConditionedGradient, centred
from lit_qd.qd.emitters.mixture import Mixture
from lit_qd.settings.qd import DcrlMeSettings


class DcrlMe(MapElites):
    Settings = DcrlMeSettings
    settings: DcrlMeSettings
    replay: EpisodeReplay

    def make_replay(self, rows: int) -> Replay:
        if rows < (steps := self.batch_size * self.task.episode_length):
            raise InputError(f"algorithm.critic.buffer_size should be at least {steps:,}, the steps of one generation.")
        return EpisodeReplay(self.task, rows, 1, self.config.replay)

    def wire(self, search: Search) -> Emitter:
        settings, share = self.settings, (1 - self.settings.p_mutation) / 2
        mutation, gradient = self.mutation(search), ConditionedGradient(search, settings.critic, settings.length_scale)
        actor = ConditionedActor(search, gradient.critic)
        self.critic, self._aimed = gradient.critic, (gradient, actor)
        return Mixture(search, [(gradient, share), (actor, share), (mutation, settings.p_mutation)])

    def keep(self, episodes: Episodes) -> None:
        """The aimed children lead the batch. The others were meant to do just what they did."""
        reached = centred(self.archive.cells, episodes.descriptor[:, 0])
        aims = [emitter.wanted.to(reached) for emitter in self._aimed]
        wanted = torch.cat([*aims, reached[sum(map(len, aims)) :]])
        episodes = episodes.copy()
        episodes.descriptor = torch.cat([reached, wanted], dim=1).unsqueeze(1)
        self.replay.add(episodes)
