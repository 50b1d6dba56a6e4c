"""The module's panel: one class for each section of Resources/UI/WarpPINNFibers.ui.

Data flow is unidirectional. A section writes user input to the logic's `Parameters`. The panel observes them, and calls
`refresh` on every section. So a script, a reopened scene and a click all update the panel in the same way.

In Slicer's PythonQt a Qt property is an attribute (`box.currentIndex`), not a method.
"""
