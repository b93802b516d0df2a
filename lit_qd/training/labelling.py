"""The last stage of a fit, in which an algorithm labels its policies."""

from lightning import Callback, Trainer


class LabellingCallback(Callback):
    """Lightning's hooks end with `on_train_end`. These follow it, on every rank."""

    def on_label_progress(self, trainer: Trainer, share: float) -> None:
        """Raising here abandons the labelling."""

    def on_label_end(self, trainer: Trainer) -> None:
        """`policies()` now gives true labels, and `final_metrics` is set."""
