"""Renders Slicer's views off screen, with its own displayable managers, to pixels [row, column, RGB]."""

from contextlib import contextmanager

import numpy as np
import slicer
import vtk
from PySide6 import QtGui
from vtk.util.numpy_support import vtk_to_numpy


@contextmanager
def open_3d_view(tag, size=(480, 480)):
    """Yield a function that renders the current state of the 3D view `tag` at `size` (width, height)."""
    node = slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLViewNode")
    managers = [f"vtkMRML{name}DisplayableManager" for name in ("Camera", "View", "Model", "ColorLegend")]
    with _open_view(
        node, slicer.vtkMRMLThreeDViewDisplayableManagerFactory, managers, vtk.vtkRenderer(), size
    ) as render:
        yield render


@contextmanager
def open_slice_view(tag="Red", size=(480, 480)):
    """Yield a function that renders the current state of the slice view `tag` at `size` (width, height)."""
    logic = slicer.app.layoutManager().slice_logics[tag]
    node = logic.GetSliceNode()
    span = min(node.GetFieldOfView()[:2])
    node.SetDimensions(*size, 1)
    node.SetFieldOfView(*(span * side / min(size) for side in size), node.GetFieldOfView()[2])
    mapper, actor, renderer = vtk.vtkImageMapper(), vtk.vtkActor2D(), vtk.vtkRenderer()
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    mapper.SetInputConnection(logic.GetImageDataConnection())
    actor.SetMapper(mapper)
    renderer.AddViewProp(actor)
    managers = ["vtkMRMLModelSliceDisplayableManager", "vtkMRMLSegmentationsDisplayableManager2D"]
    with _open_view(node, slicer.vtkMRMLSliceViewDisplayableManagerFactory, managers, renderer, size) as render:
        yield render


def get_bullseye_widget():
    return slicer.app.layoutManager().factories[0].widget()


def render_bullseye(size=(320, 320)):
    """Return the bull's-eye in device pixels, for a widget of `size` logical pixels."""
    get_bullseye_widget().resize(*size)
    image = get_bullseye_widget().grab().toImage().convertToFormat(QtGui.QImage.Format_RGBA8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]


@contextmanager
def _open_view(node, factory_class, managers, renderer, size):
    window, interactor = vtk.vtkRenderWindow(), vtk.vtkGenericRenderWindowInteractor()
    window.SetOffScreenRendering(True)
    window.SetSize(*size)
    window.AddRenderer(renderer)
    interactor.SetRenderWindow(window)
    factory = factory_class.GetInstance()
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    for name in managers:
        if not factory.IsDisplayableManagerRegistered(name):
            factory.RegisterDisplayableManager(name)
    group = factory.InstantiateDisplayableManagers(renderer)
    group.UnRegister(None)
    group.SetMRMLDisplayableNode(node)
    try:
        yield lambda: _render_window(window, renderer)
    finally:
        group.SetMRMLDisplayableNode(None)
        window.Finalize()


def _render_window(window, renderer):
    window.Render()
    renderer.ResetCameraClippingRange()
    return read_pixels(window)


def read_pixels(window):
    """Return the pixels [row, column, RGB] of the `vtkRenderWindow` `window`."""
    grabber = vtk.vtkWindowToImageFilter()
    grabber.SetInput(window)
    grabber.ReadFrontBufferOff()
    grabber.Update()
    width, height = window.GetSize()
    return vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars()).reshape(height, width, -1)[::-1, :, :3].copy()
