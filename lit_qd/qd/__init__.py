"""The parts of quality-diversity search: archive, variation, surrogate and imagination."""
