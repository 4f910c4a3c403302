"""Machines and their motion."""
