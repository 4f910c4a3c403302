"""Damping the swings after a fault, through the exciters."""
