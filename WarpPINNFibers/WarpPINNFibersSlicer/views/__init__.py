"""Displays a cine or a run in the main window. Without a main window, these functions have no effect.

layouts.py arranges the views, one of which is bullseye.py's widget, and show.py fills them.
"""
