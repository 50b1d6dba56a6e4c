"""A test harness for 3D Slicer without the desktop application.

MRML, the module logics and `slicer.util` are Slicer's own, from slicer-core. Qt is real too, through PySide6.
The rest are stubs, each with only the interface that Slicer's source gives it:

    application.py   slicer.app, the module base classes, Sample Data and the PythonSlicer launcher
    widgets.py       the CTK and qMRML widgets
    dicom_module.py  the nodes and the database of the DICOM module
    pythonqt.py      PythonQt's attribute access to widgets
    plot_view.py     the plot view, with its axes
    error_log.py     the log, which a test must leave empty
    subject_hierarchy.py   the Data module's plugins

user.py operates the panel, and rendering.py renders the views with Slicer's displayable managers.
"""
