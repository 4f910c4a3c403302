"""Classical machines swinging on a Kron-reduced network, before, during and after a fault."""
