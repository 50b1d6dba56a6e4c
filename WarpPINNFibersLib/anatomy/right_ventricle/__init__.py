"""Right-ventricular model: label -> outlines -> smooth endocardium -> thin free wall, surfaces and distance maps."""
