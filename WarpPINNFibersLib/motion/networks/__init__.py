"""Networks that map a point and a time to a displacement, and compute their Jacobian in forward mode."""
