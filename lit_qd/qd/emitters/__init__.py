"""Ways to make children. Each has `ask` and `tell`, and owns its state and its models."""
