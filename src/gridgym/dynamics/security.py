"""What counts as a grid that has held, whichever model its machines have."""

import math

FREQUENCY_BAND = 0.05
"""How far a machine's speed may stray from synchronous speed, as a share of it."""

MOST_SPREAD_RAD = math.pi
"""Rotors that part by more have lost synchronism."""
