"""Unbalanced power flow for a batch of scenarios: the native engine, and OpenDSS itself."""
