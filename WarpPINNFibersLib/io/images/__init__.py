"""Readers and writers of image files: NIfTI, NRRD and MetaImage."""
