"""How sure a fit is, and what follows from it, written once for every kind of `Fit`."""
