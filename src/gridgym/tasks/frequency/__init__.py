"""Holding the frequency up with batteries, after a loss of generation."""
