"""Groups of devices. Each owns its arrays, and has the hooks of an interval that it needs:

- `apply` turns the action into inputs of the power flow,
- `settle` moves those inputs toward a fixed point with the solution,
- `advance` carries its state into the next interval.
"""
