"""Tasks made from users' Gymnasium and TorchRL environments."""
