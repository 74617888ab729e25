"""Linear, nonlinear and constrained fits, and inference on them."""
