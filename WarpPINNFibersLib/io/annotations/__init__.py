"""Readers and writers of annotation files: segmentations, meshes and fiber directions."""
