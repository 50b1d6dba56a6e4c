"""A stub of the desktop application around slicer-core's MRML. `start_application` makes the module importable."""

import atexit
import os
import shlex
import shutil
import sys
import tempfile
import types
import unittest
from functools import cache
from importlib import import_module
from pathlib import Path

import slicer
from PySide6 import QtCore, QtWidgets

from . import subject_hierarchy, widgets
from .dicom_module import DicomDatabase
from .error_log import ErrorLog
from .plot_view import PlotWidget
from .pythonqt import build_qt_module

MODULE_DIRECTORY = Path(__file__).parents[3] / "WarpPINNFibers"
PIXEL_RATIO = 1.5
"""The device pixel ratio, typical of laptops."""
_LOGIC_CLASS_BY_MODULE = {
    "Colors": "Color",
    "Sequences": "Sequences",
    "Volumes": "Volumes",
    "Models": "Models",
    "Markups": "Markups",
    "Transforms": "Transform",
    "Segmentations": "SegmentationsModule",
    "Cameras": "CamerasModule",
    "Data": "DataModule",
}


class Application(QtCore.QObject):
    startupCompleted = QtCore.Signal()
    aboutToQuit = QtCore.Signal()

    def __init__(self, directory):
        super().__init__()
        os.environ["QT_SCALE_FACTOR"] = str(PIXEL_RATIO)
        self.qt_application = QtWidgets.QApplication.instance() or QtWidgets.QApplication(
            ["", "-platform", "offscreen"]
        )
        self.temporaryPath = str(directory / "Slicer temp é")
        Path(self.temporaryPath).mkdir()
        self.bin_directory = _write_launcher(directory / "bin")
        self.logic = _start_mrml(directory / "cache")
        self.error_log = ErrorLog()
        self.layout_manager, self.toolbar_browser = None, None
        slicer.modules.sequences.showSequenceBrowser = self._show_in_toolbar
        self.samples, self.questions, self.confirmation_answer = {}, [], True
        self.restart_count = 0
        self.selected_module, self.segment_editor = None, SegmentEditor()

    @property
    def search_path(self):
        """The PATH that Slicer runs with."""
        return f"{self.bin_directory}{os.pathsep}{os.environ['PATH']}"

    def applicationLogic(self):
        return self.logic

    def layoutManager(self):
        return self.layout_manager

    def processEvents(self):
        self.qt_application.processEvents()

    def setOverrideCursor(self, cursor):
        pass

    def restoreOverrideCursor(self):
        pass

    def restart(self):
        self.restart_count += 1

    def testingEnabled(self):
        return True

    def _show_in_toolbar(self, browser):
        assert browser.IsA("vtkMRMLSequenceBrowserNode")
        self.toolbar_browser = browser

    def confirm(self, question):
        self.questions.append(question)
        return self.confirmation_answer


class LayoutManager:
    """A stub of qSlicerLayoutManager. Slicer's own layout logic parses the description and creates the view nodes."""

    def __init__(self):
        self.factories = []
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self.slice_logics, self.plot_widgets = {}, {}
        self._add_slice_logics()

    def layoutLogic(self):
        return self._logic

    def registerViewFactory(self, factory):
        self.factories.append(factory)

    def viewWidget(self, node):
        assert node.IsA("vtkMRMLPlotViewNode")
        if node.GetSingletonTag() not in self.plot_widgets:
            self.plot_widgets[node.GetSingletonTag()] = PlotWidget()
        return self.plot_widgets[node.GetSingletonTag()]

    def setLayout(self, layout_id):
        self._logic.GetLayoutNode().SetViewArrangement(layout_id)
        self._add_slice_logics()

    def _add_slice_logics(self):
        """Add a slice logic for each slice view, as its widget would. The logic creates the composite node."""
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if node.GetSingletonTag() not in self.slice_logics:
                logic = self.slice_logics[node.GetSingletonTag()] = slicer.vtkMRMLSliceLogic()
                logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
                logic.SetMRMLScene(slicer.mrmlScene)
                logic.SetSliceNode(node)


class SingletonViewFactory:
    def setTagName(self, tag):
        self.tag = tag

    def setWidget(self, widget):
        self._widget = widget

    def widget(self):
        return self._widget


class SegmentEditor:
    def setSegmentationNode(self, node):
        self.segmentation = node

    def setSourceVolumeNode(self, node):
        self.volume = node


class _ResourceMixin:
    def resourcePath(self, name):
        return str(Path(sys.modules["WarpPINNFibers"].__file__).parent / "Resources" / name)


class ScriptedLoadableModule(_ResourceMixin):
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget(_ResourceMixin):
    def __init__(self, parent=None):
        self.parent = parent
        self.layout = parent.layout()

    def setup(self):
        pass


class ScriptedLoadableModuleLogic:
    def getParameterNode(self):
        name = type(self).__name__.removesuffix("Logic")
        if node := slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLScriptedModuleNode"):
            return node
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(name)
        return slicer.mrmlScene.AddNode(node)


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        print(message)


@cache
def start_application(module_directory=MODULE_DIRECTORY, main_window=True, add_module_after_startup=False):
    """Start the application and load the module, as Slicer does.

    Args:
        module_directory: The directory that holds WarpPINNFibers.py.
        main_window: Whether there is a layout manager.
        add_module_after_startup: Whether the module is loaded after `startupCompleted` has been emitted.

    Returns:
        The application. Set PATH to its `search_path` before starting a job.
    """
    directory = Path(tempfile.mkdtemp(prefix="slicer-app-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    app = slicer.app = Application(directory)
    atexit.register(app.aboutToQuit.emit)
    _add_python_modules(app)
    sys.path.insert(0, str(module_directory))

    def add_module():
        app.module = import_module("WarpPINNFibers").WarpPINNFibers(types.SimpleNamespace())

    if not add_module_after_startup:
        add_module()
    app.layout_manager = LayoutManager() if main_window else None
    app.startupCompleted.emit()
    if add_module_after_startup:  # As the Extension Wizard does.
        add_module()
    return app


def _start_mrml(cache_directory):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    cache_directory.mkdir()
    cache, data_io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(cache_directory))
    data_io.SetCacheManager(cache)
    scene.SetDataIOManager(data_io)
    subject_hierarchy.observe_scene(scene)
    slicer.modules = types.SimpleNamespace()
    for name, class_name in _LOGIC_CLASS_BY_MODULE.items():
        logic = getattr(slicer, f"vtkSlicer{class_name}Logic")()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))
    return application


def _write_launcher(directory):
    """Write a PythonSlicer that, like Slicer's, remains the interpreter's parent, so killing only it has no effect."""
    directory.mkdir()
    if sys.platform == "win32":
        (directory / "PythonSlicer.bat").write_text(f'@"{sys.executable}" %*\n')
    else:
        (directory / "PythonSlicer").write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
        (directory / "PythonSlicer").chmod(0o755)
    return directory


def _add_python_modules(app):
    def register_sample(category, sampleName, uris, fileNames, nodeNames, customDownloader, thumbnailFileName):
        assert all(isinstance(value, str) for value in (uris, fileNames, nodeNames))
        app.samples[sampleName] = types.SimpleNamespace(load=customDownloader, thumbnail=Path(thumbnailFileName))

    bases = {name: base for name, base in globals().items() if name.startswith("ScriptedLoadableModule")}
    sys.modules["qt"] = build_qt_module()
    for name, content in {
        "SampleData": {"SampleDataLogic": types.SimpleNamespace(registerCustomSampleDataSource=register_sample)},
        "slicer.i18n": {"tr": lambda text: text, "translate": lambda context, text: text},
        "slicer.ScriptedLoadableModule": bases,
    }.items():
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(content)
    slicer.dicomDatabase = DicomDatabase()
    slicer.qSlicerSingletonViewFactory = SingletonViewFactory
    vars(slicer.util).update(
        loadUI=widgets.load_ui,
        childWidgetVariables=widgets.collect_child_widgets,
        mainWindow=lambda: None,
        confirmOkCancelDisplay=app.confirm,
        selectModule=lambda name: setattr(app, "selected_module", name),
        getModuleWidget=lambda name: {"SegmentEditor": types.SimpleNamespace(editor=app.segment_editor)}[name],
        loadSegmentation=lambda path: slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path)),
    )
