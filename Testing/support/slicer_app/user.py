"""Operates the real panel as a user does: by mouse and keyboard, and only on enabled widgets."""

import time
import warnings

import slicer
from PySide6 import QtCore, QtTest, QtWidgets

from . import widgets
from .pythonqt import FileDialog
from .rendering import get_bullseye_widget

TIMEOUT_SECONDS = 240


class User:
    def __init__(self, logic=None):
        from WarpPINNFibers import WarpPINNFibersWidget

        self.window = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(self.window)
        self.widget = WarpPINNFibersWidget(self.window, logic)
        self.widget.setup()
        self.ui, self.logic = self.widget.ui, self.widget.logic
        self.window.show()
        self.widget.enter()
        self.process_events()

    def close(self):
        self.widget.exit()
        self.widget.cleanup()
        widgets.remove_observers(self.window)
        self.window.close()

    @property
    def status(self):
        return self.ui.statusLabel.text

    @property
    def message(self):
        return self.ui.messageLabel.text

    @property
    def run(self):
        return self.logic.parameters.run

    def process_events(self):
        """Process Qt events until deferred refreshes have run."""
        for _ in range(3):
            slicer.app.processEvents()

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        self.process_events()
        while not condition():
            assert time.monotonic() < deadline, f"Timed out. The panel shows: {self.status} {self.message}"
            time.sleep(0.005)
            self.process_events()

    def wait_until_idle(self):
        """Wait until neither a job nor a check is running."""
        self.wait_until(lambda: not self.ui.cancelButton.enabled and not self.status.startswith("Checking"))

    def click(self, name, dialog_answer=None):
        """Click the button `name`. `dialog_answer` is the selection in the file dialog that it opens, if any."""
        FileDialog.queued_answers = [] if dialog_answer is None else [dialog_answer]
        button = self._get_enabled_widget(name)
        QtTest.QTest.mouseClick(button, QtCore.Qt.LeftButton, pos=QtCore.QPoint(8, button.height() // 2))
        self.process_events()

    def select_item(self, name, text):
        """Select the item `text` in the combo box or node selector `name`."""
        widget = self._get_enabled_widget(name)
        if isinstance(widget, widgets.qMRMLNodeComboBox):
            widget.nodeCount()  # The stub reads new node names only when it is queried.
        combo = self._get_combo_box(widget)
        assert combo.findText(text) >= 0, f"{name} offers {self.list_items(name)}"
        combo.setCurrentIndex(combo.findText(text))
        combo.activated.emit(combo.currentIndex())
        self.process_events()

    def set_value(self, name, number):
        self._get_enabled_widget(name).setValue(number)
        self.process_events()

    def type_text(self, name, text):
        """Replace the content of the line edit `name` with `text`."""
        edit = self._get_enabled_widget(name)
        edit.selectAll()
        QtTest.QTest.keyClick(edit, QtCore.Qt.Key_Delete)
        QtTest.QTest.keyClicks(edit, text)
        self.process_events()

    def click_bullseye(self, x, y):
        """Click the bull's-eye at (`x`, `y`), in the drawing's units."""
        view = get_bullseye_widget()
        left, top, _width, _height, zoom = view.compute_placement()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*QMouseEvent.pos")  # Deprecated in Qt 6, but required by Qt 5.
            QtTest.QTest.mouseClick(view, QtCore.Qt.LeftButton, pos=QtCore.QPoint(left + x * zoom, top + y * zoom))
        self.process_events()

    def get_selection(self, name):
        return self._get_combo_box(getattr(self.ui, name).wrapped).currentText()

    def list_items(self, name):
        combo = self._get_combo_box(getattr(self.ui, name).wrapped)
        return [combo.itemText(index) for index in range(combo.count())]

    def click_apply(self):
        self.wait_until_idle()
        self.click("applyButton")
        self.wait_until_idle()
        assert not self.message, self.message
        return self.run

    def place_point(self, point_ras):
        """Click at `point_ras` in a view, while Slicer is in markup placement mode."""
        application = slicer.app.applicationLogic()
        assert application.GetInteractionNode().GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.Place
        node = slicer.mrmlScene.GetNodeByID(application.GetSelectionNode().GetActivePlaceNodeID())
        node.AddControlPointWorld(list(point_ras))
        self.process_events()

    def _get_enabled_widget(self, name):
        widget = getattr(self.ui, name).wrapped
        assert widget.isEnabled(), f"{name} is disabled. The panel shows: {self.status} {self.message}"
        return widget

    @staticmethod
    def _get_combo_box(widget):
        return widget.findChild(QtWidgets.QComboBox) or widget
