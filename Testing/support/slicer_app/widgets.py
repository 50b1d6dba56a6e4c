"""Stubs of the CTK and qMRML widgets. Only their slots, invokables, signals and properties are public."""

from typing import ClassVar

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets
from PySide6.QtCore import Qt, Signal

from .pythonqt import PythonQtObject


def _make_property(type_, name, default, on_change=None):
    def set_value(self, value):
        setattr(self, f"_{name}", value)
        if on_change:
            getattr(self, on_change)()

    return QtCore.Property(type_, lambda self: getattr(self, f"_{name}", default), set_value)


def _add_children(widget, *children):
    layout = QtWidgets.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class qMRMLWidget(QtWidgets.QWidget):
    pass


class ctkCollapsibleButton(QtWidgets.QWidget):
    _HEIGHT = 24
    text = _make_property(str, "text", "", "update")
    collapsed = _make_property(bool, "collapsed", False, "_update_height")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.setContentsMargins(0, self._HEIGHT, 0, 0)

    def _update_height(self):
        self.setMaximumHeight(self._HEIGHT if self.collapsed else 16777215)
        self.setMinimumHeight(self._HEIGHT if self.collapsed else 0)

    def paintEvent(self, event):
        with QtGui.QPainter(self) as painter:
            bar = QtCore.QRect(0, 0, self.width(), self._HEIGHT)
            painter.fillRect(bar, self.palette().mid().color().lighter(115))
            painter.drawText(bar, Qt.AlignVCenter, f"  {'▸' if self.collapsed else '▾'}  {self.text}")


class ctkPathLineEdit(QtWidgets.QWidget):
    currentPathChanged = Signal(str)
    currentPath = QtCore.Property(str, lambda self: self._edit.text())
    nameFilters = _make_property("QStringList", "nameFilters", [])
    showHistoryButton = _make_property(bool, "showHistoryButton", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QtWidgets.QLineEdit()
        self._edit.textChanged.connect(self.currentPathChanged)
        _add_children(self, self._edit, QtWidgets.QToolButton(text="…"))

    def setCurrentPath(self, path):
        self._edit.setText(path)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    nodeActivated = Signal(object)
    nodeTypes = _make_property("QStringList", "nodeTypes", [])
    showChildNodeTypes = _make_property(bool, "showChildNodeTypes", True)
    noneEnabled = _make_property(bool, "noneEnabled", False)
    noneDisplay = _make_property(str, "noneDisplay", "None")
    addEnabled = _make_property(bool, "addEnabled", True)
    removeEnabled = _make_property(bool, "removeEnabled", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._nodes, self._attributes, self._observers = [], {}, []
        self._combo = QtWidgets.QComboBox(minimumContentsLength=10)
        self._combo.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._combo.activated.connect(lambda: self.nodeActivated.emit(self.currentNode()))
        _add_children(self, self._combo)

    def setMRMLScene(self, scene):
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self._observers.append(scene.AddObserver(event, self._handle_scene_event))
        self._handle_scene_event()

    def addAttribute(self, node_type, name, value):
        self._attributes[node_type] = name, value

    def currentNode(self):
        return self.nodeFromIndex(self._combo.currentIndex() - 1)

    def setCurrentNodeID(self, node_id):
        """Select a node. The real widget does so by sending itself the Enter key, and so emits `nodeActivated`."""
        index = next((row for row, node in enumerate(self._update_nodes(), 1) if node.GetID() == node_id), 0)
        has_changed = index != self._combo.currentIndex()
        self._combo.setCurrentIndex(index)
        if has_changed and index:
            self.nodeActivated.emit(self.currentNode())

    def nodeCount(self):
        return len(self._update_nodes())

    def nodeFromIndex(self, index):
        return self._nodes[index] if 0 <= index < len(self._nodes) else None

    def _handle_scene_event(self, *_):
        if not slicer.mrmlScene.IsBatchProcessing():
            self._update_nodes()

    def _update_nodes(self):
        """Rebuild the list. As in Qt, the selection moves to a neighbour if the current node has been removed."""
        current, index = self.currentNode(), self._combo.currentIndex()
        candidates = (node for type_ in self.nodeTypes for node in slicer.util.getNodesByClass(type_))
        self._nodes = list(filter(self._is_accepted, dict.fromkeys(candidates)))
        self._combo.clear()
        self._combo.addItems([self.noneDisplay, *(node.GetName() for node in self._nodes)])
        new_index = self._nodes.index(current) + 1 if current in self._nodes else min(max(index, 0), len(self._nodes))
        self._combo.setCurrentIndex(new_index)
        return self._nodes

    def _is_accepted(self, node):
        name, value = self._attributes.get(node.GetClassName(), ("", None))
        has_type = self.showChildNodeTypes or node.GetClassName() in self.nodeTypes
        return has_type and not node.GetHideFromEditors() and (not name or node.GetAttribute(name) == value)

    def _remove_observers(self):
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    checkedNodesChanged = Signal()
    _checked: ClassVar = []

    def checkedNodes(self):
        return [node for node in self._nodes if node in self._checked]

    def check(self, node):
        self._set_checked_nodes([*self._checked, node])

    def uncheck(self, node):
        self._set_checked_nodes([other for other in self._checked if other is not node])

    def _set_checked_nodes(self, nodes):
        previous_nodes, self._checked = self.checkedNodes(), list(dict.fromkeys(nodes))
        self._combo.setItemText(0, ", ".join(node.GetName() for node in self.checkedNodes()) or "None")
        if previous_nodes != self.checkedNodes():
            self.checkedNodesChanged.emit()

    def _handle_scene_event(self, _scene=None, event=None):
        """Clear the check marks after batch processing, when Slicer rebuilds its model."""
        super()._handle_scene_event()
        if event == "EndBatchProcessEvent" or not self.checkedNodes():
            self._checked = []


class qMRMLSequenceBrowserPlayWidget(qMRMLWidget):
    RecordingControlsVisible = _make_property(bool, "RecordingControlsVisible", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._browser = None
        _add_children(self, *(QtWidgets.QPushButton(symbol) for symbol in ("|◂", "◂", "Play", "▸", "▸|")))

    def setMRMLSequenceBrowserNode(self, browser):
        self._browser = browser
        self.setEnabled(bool(browser))

    def onVcrNext(self):
        self._browser.SelectNextItem()


class qMRMLSequenceBrowserSeekWidget(qMRMLWidget):
    def __init__(self, parent=None):
        super().__init__(parent)
        self._browser, self._observer = None, None
        self._slider = QtWidgets.QSlider(Qt.Horizontal)
        _add_children(self, self._slider)

    def setMRMLSequenceBrowserNode(self, browser):
        self._remove_observers()
        self._browser = browser
        self.setEnabled(bool(browser))
        if browser:
            self._observer = browser.AddObserver(vtk.vtkCommand.ModifiedEvent, self._update_slider)
            self._update_slider()

    def setSelectedItemNumber(self, number):
        self._browser.SetSelectedItemNumber(number)

    def _update_slider(self, *_):
        self._slider.setMaximum(self._browser.GetNumberOfItems() - 1)
        self._slider.setValue(self._browser.GetSelectedItemNumber())

    def _remove_observers(self):
        if self._browser:
            self._browser.RemoveObserver(self._observer)


def load_ui(path):
    loader = QtUiTools.QUiLoader()
    for name, type_ in globals().items():
        if name.startswith(("ctk", "qMRML")):
            loader.registerCustomWidget(type_)
    return loader.load(str(path))


def collect_child_widgets(form):
    children = (child for child in form.findChildren(QtWidgets.QWidget) if child.objectName())
    return type("", (), {child.objectName(): PythonQtObject(child) for child in children})()


def remove_observers(parent):
    """Stop the widgets under `parent` from observing the scene, as their C++ destructors do."""
    for type_ in (qMRMLNodeComboBox, qMRMLSequenceBrowserSeekWidget):
        for widget in parent.findChildren(type_):
            widget._remove_observers()
