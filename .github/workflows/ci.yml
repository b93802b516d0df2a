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
    container: python:3.14-bookworm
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
          python-version: "3.15"
      - run: python -m pip install --upgrade --editable . pytest hypothesis
      - run: python -m pytest tests/cli/test_presets.py

  elsewhere:
    name: Presets, resuming and workers, on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: python -m pip install --editable . pytest hypothesis onnxruntime
      - run: >-
          python -m pytest tests/cli/test_presets.py tests/test_tutorials.py tests/runs/test_released_formats.py
          tests/tasks/test_gym_workers.py tests/training/test_lightning.py tests/training/test_changes.py
