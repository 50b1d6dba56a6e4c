"""Build a `Heart` from a `Study`: each chamber's smooth wall model, with its directions, regions and fibers."""
