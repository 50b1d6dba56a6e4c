"""Left-ventricular model: labels -> contours -> smooth surfaces -> wall mesh -> points, closed surfaces and maps."""
