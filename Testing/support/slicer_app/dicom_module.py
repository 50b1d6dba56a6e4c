"""Creates the nodes that Slicer's DICOM module creates for a cine, with the attributes of its MultiVolume importer."""

from dataclasses import replace

import slicer

from .scene import add_multivolume


class DicomDatabase:
    """Stub of `slicer.dicomDatabase`."""

    def __init__(self):
        self.paths_by_uid = {}

    def fileForInstance(self, uid):
        return self.paths_by_uid.get(uid, "")


def import_cine(cine, paths, attributes, as_multivolume=False):
    """Add a cine as if the DICOM module had loaded it.

    Args:
        cine: The images that the files hold.
        paths: The DICOM files.
        attributes: The importer's frame labels, from `build_repetition_time_labels` or `build_trigger_time_labels`.
        as_multivolume: Whether to add a MultiVolume, which has instance UIDs but no file list, instead of a sequence.

    Returns:
        The sequence or MultiVolume node.
    """
    from WarpPINNFibersSlicer.scene.cine import add_cine
    from WarpPINNFibersSlicer.scene.playback import get_proxy

    if as_multivolume:
        node = add_multivolume(cine)
    else:
        node = add_cine(replace(cine, times_ms=None), "Imported")
        node.RemoveAttribute("WarpPINNFibers.Header")
        node.SetIndexName("")
        node.SetAttribute("MultiVolume.FrameFileList", ",".join(map(str, paths)))
    for name, value in attributes.items():
        node.SetAttribute(name, value)
    database = slicer.dicomDatabase.paths_by_uid
    paths_by_uid = {f"1.2.3.{index}": str(path) for index, path in enumerate(paths, len(database))}
    database.update(paths_by_uid)
    get_proxy(node).SetAttribute("DICOM.instanceUIDs", " ".join(paths_by_uid))
    return node


def build_repetition_time_labels(frame_count, repetition_time_ms):
    """Return the attributes of a cine with `frame_count` frames whose trigger times differ between slices."""
    return {
        "MultiVolume.FrameLabels": ",".join(str(repetition_time_ms * frame) for frame in range(frame_count)),
        "MultiVolume.FrameIdentifyingDICOMTagName": "Time",
        "MultiVolume.FrameIdentifyingDICOMTagUnits": "ms",
        "MultiVolume.ParseStrategy": "TemporalPosition_via_InstanceNumber*RepetitionTime",
    }


def build_trigger_time_labels(times_ms):
    """Return the attributes of a cine whose slices all have the trigger times `times_ms`."""
    return {
        "MultiVolume.FrameLabels": ",".join(map(str, times_ms)),
        "MultiVolume.FrameIdentifyingDICOMTagName": "TriggerTime",
        "MultiVolume.FrameIdentifyingDICOMTagUnits": "ms",
    }
