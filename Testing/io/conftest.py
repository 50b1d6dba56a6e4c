from support.input_fixtures import *  # noqa: F403
