"""Converts MRML nodes to and from the library's files and types. Nothing here needs a main window.

    in:   inputs.py, which uses cine.py, dicom.py, segmentation.py and corrections.py
    out:  result.py builds a `Run` (run.py) from shapes.py, tables.py, chart.py and archive.py, on the cines that
          matching.py accepts; display.py and highlight.py colour it

The scene uses RAS coordinates and the library LPS. coordinates.py converts grids, fields and points between them.
"""
