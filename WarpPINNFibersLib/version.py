"""The version of the library, the command and the Slicer extension."""

VERSION = "0.3.0"
