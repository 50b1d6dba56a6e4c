"""The `warppinn-fibers` command: one module per subcommand, each a thin wrapper of the Python API.

Each subcommand module defines `HELP`, `add_arguments(parser)` and `execute_command(arguments)`.
"""
