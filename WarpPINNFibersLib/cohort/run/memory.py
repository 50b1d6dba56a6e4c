"""Available physical memory, from the standard library alone because Slicer does not bundle psutil."""

import ctypes
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_MEMINFO_PATH = Path("/proc/meminfo")


class _MemoryStatusEx(ctypes.Structure):
    """The Win32 structure MEMORYSTATUSEX."""

    _fields_ = (
        ("dwLength", ctypes.c_uint32),
        ("dwMemoryLoad", ctypes.c_uint32),
        ("ullTotalPhys", ctypes.c_uint64),
        ("ullAvailPhys", ctypes.c_uint64),
        ("ullTotalPageFile", ctypes.c_uint64),
        ("ullAvailPageFile", ctypes.c_uint64),
        ("ullTotalVirtual", ctypes.c_uint64),
        ("ullAvailVirtual", ctypes.c_uint64),
        ("ullAvailExtendedVirtual", ctypes.c_uint64),
    )


def read_available_memory() -> int | None:
    """Read how much memory new processes can allocate without swapping.

    Returns:
        The available bytes, including reclaimable caches. If the system does not report them, the installed bytes;
        if it reports neither, None.
    """
    with suppress(OSError, KeyError, subprocess.SubprocessError):
        return {"win32": _read_windows_memory, "darwin": _read_macos_memory}.get(sys.platform, _read_linux_memory)()
    with suppress(AttributeError, OSError, ValueError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return None


def _read_windows_memory() -> int:
    status = _MemoryStatusEx(dwLength=ctypes.sizeof(_MemoryStatusEx))
    if not ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.pointer(status)):  # type: ignore[attr-defined]
        raise OSError("GlobalMemoryStatusEx failed.")
    # Windows does not overcommit: allocations fail at the commit limit even if physical memory is free.
    return min(status.ullAvailPhys, status.ullAvailPageFile)


def _read_macos_memory() -> int:
    output = subprocess.run(["/usr/bin/vm_stat"], stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    counts = {name: int(count) for name, count in re.findall(r"(page size of|Pages \w+):? +(\d+)", output.decode())}
    return counts["page size of"] * sum(counts[f"Pages {state}"] for state in ("free", "inactive", "speculative"))


def _read_linux_memory() -> int:
    kibibytes = dict(re.findall(r"(\w+): +(\d+) kB", _MEMINFO_PATH.read_text(encoding="ascii")))
    return 1024 * int(kibibytes["MemAvailable"])
