"""Renders a `Result` as figures and as report.html.

    svg.py, colours.py, axes.py -> bullseye.py, curves.py, fibers.py -> figures.py -> page.py, export.py
    cine_views.py -> player.py, with tables.py and methods.py -> page.py
    polydata.py -> paraview.py -> export.py

A figure is a function from a `Result` to the text of an SVG file. The page, the export and the Slicer panel display
the same SVG.
"""
