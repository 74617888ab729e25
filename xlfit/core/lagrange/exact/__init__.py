"""Every real solution of a polynomial system, by exact algebra."""
