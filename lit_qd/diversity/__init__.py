"""The parts of DDM: heated sampling, the trajectory encoder and the diversity matrix."""
