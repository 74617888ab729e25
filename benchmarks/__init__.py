"""xlfit's speed beside its peers'. Run `python -m benchmarks [GROUP…]`."""
