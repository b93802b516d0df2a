"""Repeats the figures of docs/performance.md. Run it on an idle machine."""

import os
import sys
import tempfile
from argparse import ArgumentParser
from fnmatch import fnmatch
from pathlib import Path

import interfaces
import rivals
import scaling

parser = ArgumentParser(description=__doc__)
parser.add_argument("patterns", nargs="*", default=["*"], help="such as rivals/td3, 'scaling/*' or 'interfaces/*'")
parser.add_argument("--peers", nargs="*", default=[], metavar="PYTHON", help="interpreters that have QDax, SB3 or SBX")
parser.add_argument("--runs", type=int, default=3, help="of each side, beside a peer")
arguments = parser.parse_args()
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}

with tempfile.TemporaryDirectory() as scratch:
    groups = {
        "rivals": rivals.cases([*map(os.path.abspath, arguments.peers), sys.executable], arguments.runs),
        "scaling": scaling.cases(),
        "interfaces": interfaces.cases(Path(scratch)),
    }
    for group, cases in groups.items():
        for name, case in cases.items():
            if any(fnmatch(f"{group}/{name}", pattern) for pattern in arguments.patterns):
                print(f"{group}/{name}: {case()}", flush=True)
