"""Runs an `Adaptation` in a run's own task, and draws it."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from matplotlib.figure import Figure

from lit_qd.errors import RunError
from lit_qd.networks.label import Label
from lit_qd.qd.adaptation import Adaptation, Trial
from lit_qd.reports.archive_map import archive_map
from lit_qd.reports.evaluation import NOISY_EPISODES, labels_of, playing
from lit_qd.reports.figures import colour, picture
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config


class Adapted(NamedTuple):
    member: int
    label: Label
    """In the changed task."""
    trials: list[Trial]

    @property
    def description(self) -> str:
        if self.label.basis != "provisional":
            return str(self.label)
        return f"{self.label._replace(basis='exact')} (from the trials that chose it, which may have been lucky)"


def adapt(
    config: Config,
    policies: Policies,
    trials: int | None,
    episodes: int | None,
    seed: int,
    on_trial: Callable[[int, int, float], None] = lambda count, member, fitness: None,
) -> Adapted:
    """On a noisy task the winning trial was partly luck, so `episodes` fresh ones then give the label."""
    episodes = NOISY_EPISODES if episodes is None else episodes
    with playing(config, policies, seed) as play:
        noisy, played = play.task.noisy, []
        play.task.require_room_for(episodes, "--episodes")
        search = Adaptation(policies, trials, noisy)
        while not search.done:
            member = search.ask()
            episode = play(policies.weights[member : member + 1])
            played.append((member, episode.fitness, episode.descriptor))
            search.tell(member, episode.fitness)
            on_trial(len(search.trials), *search.trials[-1])
        if not any(math.isfinite(trial.fitness) for trial in search.trials):
            raise RunError("Every trial gave NaN or infinity. Check the changed task's observations and rewards.")
        member = search.best_index()
        if fresh := noisy and episodes > 0:
            again = play(policies.weights[member : member + 1], episodes)
            played = [(member, again.fitness, again.descriptor)]
    _, *columns = zip(*(each for each in played if each[0] == member), strict=True)
    fitness, descriptor = (torch.cat(column, dim=1) for column in columns)
    means = labels_of(fitness, descriptor, noisy)
    label = Label(
        float(means.fitness),
        tuple(means.descriptor[0].tolist()),
        float(means.fitness_std),
        tuple(means.descriptor_std[0].tolist()),
        int(means.episodes),
        "fresh" if fresh else "provisional" if noisy else "exact",
    )
    return Adapted(member, label, search.trials)


def draw(policies: Policies, found: Adapted, path: Path) -> None:
    """The trials on the archive. A population's few members are shown by their returns."""
    cells = archive_map(policies) if policies.header.kind == "elites" else None
    with picture(path) as figure:
        if cells:
            cells.draw(figure, trials=[trial.member for trial in found.trials], chosen=found.member)
        else:
            _draw_returns(figure, policies, found)


def _draw_returns(figure: Figure, policies: Policies, found: Adapted) -> None:
    axes = figure.add_subplot(title=f"Member {found.member} is chosen", xlabel="member", ylabel="return")
    members, returns = zip(*found.trials, strict=True)
    axes.bar(range(len(policies)), policies.fitness.numpy(), color="#dddddd", label="stored fitness")
    axes.plot(members, returns, "o", color=colour(0), label="a trial")
    axes.plot(found.member, found.label.fitness, "*", color=colour(3), markersize=16, label="chosen")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
