"""File formats: images, DICOM studies, annotations and tables."""
