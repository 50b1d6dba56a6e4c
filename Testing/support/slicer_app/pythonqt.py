"""Makes PySide's objects behave as PythonQt's do, so that code which would fail in Slicer fails here."""

import types

from PySide6 import QtCore, QtGui, QtWidgets


class PythonQtObject:
    """A Qt property is a plain attribute that hides any method of its name, and no attribute can be added."""

    def __init__(self, wrapped):
        object.__setattr__(self, "wrapped", wrapped)

    def __getattr__(self, name):
        return self.wrapped.property(name) if self._is_property(name) else getattr(self.wrapped, name)

    def __setattr__(self, name, value):
        if not (self._is_property(name) and self.wrapped.setProperty(name, value)):
            raise AttributeError(f"{type(self.wrapped).__name__} has no writable property {name!r}")

    def _is_property(self, name):
        return self.wrapped.metaObject().indexOfProperty(name) >= 0


class QWidget(QtWidgets.QWidget):
    """A base class whose `width` and `height` are properties, as in PythonQt."""

    width = property(QtWidgets.QWidget.width)
    height = property(QtWidgets.QWidget.height)


class FileDialog:
    """Returns `queued_answers` in PythonQt's types. An empty queue means Cancel."""

    queued_answers = []  # noqa: RUF012

    @classmethod
    def getExistingDirectory(cls, parent, caption):
        return str(cls.queued_answers.pop(0)) if cls.queued_answers else ""

    @classmethod
    def getOpenFileNames(cls, parent, caption, directory, name_filters):
        return tuple(map(str, cls.queued_answers.pop(0))) if cls.queued_answers else ()


class DesktopServices:
    opened_paths = []  # noqa: RUF012

    @classmethod
    def openUrl(cls, url):
        cls.opened_paths.append(url.toLocalFile())


def build_qt_module():
    qt = types.ModuleType("qt")
    for name in ("Qt", "QTimer", "QByteArray", "QUrl"):
        setattr(qt, name, getattr(QtCore, name))
    qt.QPixmap, qt.QCursor, qt.QSizePolicy = QtGui.QPixmap, QtGui.QCursor, QtWidgets.QSizePolicy
    qt.QApplication, qt.QWidget, qt.QPainter, qt.QColor = QtWidgets.QApplication, QWidget, QtGui.QPainter, QtGui.QColor
    qt.QFileDialog, qt.QDesktopServices = FileDialog, DesktopServices
    return qt
