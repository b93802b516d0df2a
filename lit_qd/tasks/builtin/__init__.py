"""The tasks that come with lit_qd."""
