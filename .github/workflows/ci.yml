name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # dependencies move even when this repository does not

permissions:
  contents: read

env:
  WANDB_MODE: offline
  WANDB_ERROR_REPORTING: "false"

jobs:
  pinned:
    name: Every check, on the pinned versions
    runs-on: ubuntu-latest
    # Debian packages Chromium; Ubuntu only has a snap.
    container: python:3.11-bookworm
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  newest:
    name: Every preset, on the newest dependencies
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install --upgrade --editable . pytest hypothesis
      - run: python -m pytest tests/cli/test_presets.py
