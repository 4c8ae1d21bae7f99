"""What is being learned. Each task owns its target, strata, losses, calibration, metrics and baseline."""
