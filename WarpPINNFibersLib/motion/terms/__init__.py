"""The terms of the loss. Each is a module that is built from one dataclass of `problem`."""
