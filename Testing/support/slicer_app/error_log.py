"""Slicer's error log, which collects the messages of VTK, Qt and Python's logging."""

import logging

import vtk
from PySide6 import QtCore

_IGNORED_MESSAGES = (
    "Info: In ",
    "bad X server connection",  # This and the next are caused by running without a display.
    "This plugin does not support",
    "property filters could not be read",  # An enumeration that a stub widget cannot declare.
    "invalid orientation preset name: Reformat",  # MRML logs this for any saved scene with an oblique slice view.
)


class ErrorLog(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self._entries = []
        self._window = vtk.vtkStringOutputWindow()
        vtk.vtkOutputWindow.SetInstance(self._window)
        self._read_offset = 0
        logging.getLogger().addHandler(self)
        QtCore.qInstallMessageHandler(self._handle_qt_message)

    def emit(self, record):
        self._entries.append(record.getMessage())

    def pop_entries(self):
        """Return the entries since the previous call."""
        vtk_output = self._window.GetOutput()
        entries, self._entries = [*self._entries, *filter(str.strip, vtk_output[self._read_offset :].split("\n\n"))], []
        self._read_offset = len(vtk_output)
        return [entry for entry in entries if not any(text in entry for text in _IGNORED_MESSAGES)]

    def _handle_qt_message(self, message_type, _context, message):
        if message_type != QtCore.QtMsgType.QtDebugMsg:
            self._entries.append(message)
