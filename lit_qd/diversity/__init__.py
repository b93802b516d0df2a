"""The parts of DDM: heated sampling, its encoders, the diversity matrix, and the leads that tries begin from."""
