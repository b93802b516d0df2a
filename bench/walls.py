"""Checks a finished run's policies against its walls. Usage: python bench/walls.py RUN"""

import sys

import torch

from lit_qd import load
from lit_qd.tasks.builtin.point_walls import segments_touch

policies = load(sys.argv[1])
walls, path = torch.tensor(policies.header.layout["walls"]), policies.paths.unsqueeze(2)
crossing = segments_touch(path[:, :-1], path[:, 1:], walls[:, 0], walls[:, 1]).any((1, 2))
behind = policies.descriptor[:, 0] > walls[..., 0].max() + 0.5
print(f"{len(policies)} policies: {int(crossing.sum())} cross a wall, {int(behind.sum())} end beyond the last one.")
print("The best ends at", policies.best().descriptor)
