"""Hydra groups and presets; installed as `lit_qd.configs`."""
