"""Fitting a `Motion` to a study.

`assembly` converts a `Study` and its `Heart` to a `Problem`, which holds only tensors and numbers. `optimization`
trains a network on a `Problem`, starting from an `Initializer`, and imports no anatomy. `fit` connects the two.
"""
