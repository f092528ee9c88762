"""The decisions that `plan` is made of. Each is a pure function of an `Observation`."""
