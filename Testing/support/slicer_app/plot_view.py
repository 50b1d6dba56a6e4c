"""Stubs of qMRMLPlotWidget and qMRMLPlotView, with a real VTK chart that follows the plot view's node."""

import slicer
import vtk

from .rendering import read_pixels


def get_plot_view():
    """Return the plot view of the current layout."""
    node = slicer.mrmlScene.GetSingletonNode("PlotView1", "vtkMRMLPlotViewNode")
    return slicer.app.layoutManager().viewWidget(node).plotView()


class PlotWidget:
    def __init__(self):
        self._view = PlotView()

    def plotView(self):
        return self._view


class PlotView:
    """Like Slicer's, it reuses a plot whose series changes its column, so VTK does not rescale the axes."""

    def __init__(
        self,
    ):
        self._view, self._chart, self._plots = vtk.vtkContextView(), vtk.vtkChartXY(), {}
        self._view.GetRenderWindow().SetOffScreenRendering(True)
        self._view.GetScene().AddItem(self._chart)

    def chart(self):
        return self._chart

    def render(self, size=(480, 480)):
        """Synchronise with the scene, and return the pixels [row, column, RGB] at `size` (width, height)."""
        self._view.GetRenderWindow().SetSize(*size)
        node = slicer.mrmlScene.GetSingletonNode("PlotView1", "vtkMRMLPlotViewNode").GetPlotChartNode()
        current_series = [node.GetNthPlotSeriesNode(index) for index in range(node.GetNumberOfPlotSeriesNodes())]
        for series in self._plots.keys() - current_series:
            self._chart.RemovePlotInstance(self._plots.pop(series))
        for series in current_series:
            if series not in self._plots:
                self._plots[series] = self._chart.AddPlot(vtk.vtkChart.LINE)
            plot = self._plots[series]
            plot.SetInputData(series.GetTableNode().GetTable(), series.GetXColumnName(), series.GetYColumnName())
            plot.SetColorF(*series.GetColor())
            plot.SetWidth(series.GetLineWidth())
            plot.SetLabel(series.GetName())
        self._chart.SetTitle(node.GetTitle())
        self._chart.SetShowLegend(node.GetLegendVisibility())
        for axis_name, axis_position in (("X", vtk.vtkAxis.BOTTOM), ("Y", vtk.vtkAxis.LEFT)):
            axis, is_fixed = self._chart.GetAxis(axis_position), not getattr(node, f"Get{axis_name}AxisRangeAuto")()
            axis.SetTitle(getattr(node, f"Get{axis_name}AxisTitle")())
            axis.SetBehavior(axis.FIXED if is_fixed else axis.AUTO)
            if is_fixed:
                axis.SetUnscaledRange(*getattr(node, f"Get{axis_name}AxisRange")())
        self._view.Render()
        return read_pixels(self._view.GetRenderWindow())

    @property
    def labels(self):
        return [plot.GetLabel() for plot in self._plots.values()]

    def is_legend_outside_axes(self, size=(480, 480)):
        """Return whether the legend is to the right of the axes, in a view of `size` pixels."""
        self.render(size)
        return self._chart.GetShowLegend() and self._chart.GetLegend().GetPoint()[0] >= self._chart.GetPoint2()[0]

    def measure_curve_extent(self):
        """Return the minimum and maximum of the curves, as fractions of the y axis."""
        self.render()
        axis, fractions = self._chart.GetAxis(vtk.vtkAxis.LEFT), []
        for plot in self._plots.values():
            plot.GetBounds(bounds := [0.0] * 4)
            fractions += [(end - axis.GetMinimum()) / (axis.GetMaximum() - axis.GetMinimum()) for end in bounds[2:]]
        return min(fractions), max(fractions)
