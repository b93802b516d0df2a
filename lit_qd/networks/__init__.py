"""The stacked MLP, its optimiser, and policies on it."""
