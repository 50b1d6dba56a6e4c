# A stub for the files of Slicer's build tree that an extension includes.
