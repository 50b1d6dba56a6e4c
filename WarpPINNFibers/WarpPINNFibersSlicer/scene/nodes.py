"""Node helpers that the scene package shares."""

from typing import Any

import slicer

Node = Any
"""A `vtkMRMLNode`. Slicer's wrapped classes carry no type information."""


def add_node(class_name: str, name: str) -> Node:
    """Add and return a node of the MRML class `class_name`, with a numeric suffix if `name` is in use."""
    return slicer.mrmlScene.AddNewNodeByClass(class_name, slicer.mrmlScene.GenerateUniqueName(name))


def get_referenced_nodes(node: Node, role: str) -> list[Node]:
    """Return the nodes that `node` references in `role` and that still exist."""
    nodes = (node.GetNthNodeReference(role, index) for index in range(node.GetNumberOfNodeReferences(role)))
    return [referenced_node for referenced_node in nodes if referenced_node]
