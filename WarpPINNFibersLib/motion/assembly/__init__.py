"""Conversion of a `Study` and its `Heart` to a `Problem`. Only this package reads them on behalf of the optimiser.

All assemblers draw from one random generator, so the order of their calls determines the result of a seed.
"""
