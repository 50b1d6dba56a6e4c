"""Reads a DICOM study as cines: headers -> slices over time -> stacks -> pixels."""
