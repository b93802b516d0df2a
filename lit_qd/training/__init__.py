"""The base LightningModule, and the callbacks, logger and strategy around it."""
