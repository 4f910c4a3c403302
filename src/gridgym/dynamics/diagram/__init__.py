"""Block diagrams: written in plain Python, and run by one small kernel whatever they hold."""
