"""Tests of the local workers' count and environment, with the Windows and macOS interfaces simulated."""

import ctypes
import os
import struct
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from WarpPINNFibersLib import InputError
from WarpPINNFibersLib.cohort.run import memory
from WarpPINNFibersLib.cohort.run.hardware import build_worker_environments

GIB = 2**30
CORE_COUNT = 16


def simulate_windows(monkeypatch, available_bytes, commit_bytes=100 * GIB):
    def fill_memory_status(pointer):
        # MEMORYSTATUSEX has two DWORDs and seven DWORDLONGs, and the call fails unless the first is its size.
        if ctypes.string_at(pointer, 4) != struct.pack("=I", 64):
            return 0
        values = struct.pack("=II7Q", 64, 50, 64 * GIB, available_bytes, 128 * GIB, commit_bytes, 2**47, 2**47, 0)
        ctypes.memmove(pointer, values, len(values))
        return 1

    kernel32 = SimpleNamespace(GlobalMemoryStatusEx=fill_memory_status)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.delattr(os, "sysconf", raising=False)


def simulate_macos(monkeypatch, available_bytes):
    quarter = available_bytes // 16384 // 4
    output = (
        "Mach Virtual Memory Statistics: (page size of 16384 bytes)\n"
        f"Pages free:                               {quarter}.\n"
        "Pages active:                            2000000.\n"
        f"Pages inactive:                          {2 * quarter}.\n"
        f"Pages speculative:                        {quarter}.\n"
        "Pages wired down:                        1000000.\n"
    )
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, output.encode()))
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform="darwin"))


def simulate_linux(monkeypatch, available_bytes):
    text = f"MemTotal:       67108864 kB\nMemFree:            1024 kB\nMemAvailable:   {available_bytes // 1024} kB\n"
    monkeypatch.setattr(memory, "_MEMINFO_PATH", SimpleNamespace(read_text=lambda encoding: text))
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform="linux"))


def count_workers(monkeypatch, jobs=None):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(CORE_COUNT), raising=False)
    return len(build_worker_environments(jobs, "cpu", "python"))


@pytest.mark.parametrize("simulate_system", [simulate_windows, simulate_macos, simulate_linux])
@pytest.mark.parametrize(("available_gib", "expected_count"), [(0.5, 1), (3.5, 3), (40, CORE_COUNT)])
def test_worker_count_is_limited_by_available_memory(monkeypatch, simulate_system, available_gib, expected_count):
    simulate_system(monkeypatch, int(available_gib * GIB))
    assert count_workers(monkeypatch) == expected_count
    assert count_workers(monkeypatch, jobs=5) == 5


def test_worker_count_is_limited_by_windows_commit_limit(monkeypatch):
    simulate_windows(monkeypatch, 10 * GIB, commit_bytes=2 * GIB)
    assert count_workers(monkeypatch) == 2


def test_worker_count_falls_back_to_installed_memory_and_then_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(memory, "_MEMINFO_PATH", tmp_path / "missing")
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 2**20, "SC_PAGE_SIZE": 4096}.get, raising=False)
    assert count_workers(monkeypatch) == 4
    monkeypatch.delattr(os, "sysconf")
    assert count_workers(monkeypatch) == CORE_COUNT


def test_available_memory_is_below_installed_memory():
    assert 0 < memory.read_available_memory() < psutil.virtual_memory().total


def test_each_visible_gpu_gets_one_worker(monkeypatch):
    def set_gpu_count(count):
        monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, b"%d\n" % count))

    def list_assigned_gpus(jobs):
        return [worker["CUDA_VISIBLE_DEVICES"] for worker in build_worker_environments(jobs, "cuda", "python")]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    set_gpu_count(2)
    assert (list_assigned_gpus(None), list_assigned_gpus(3)) == (["3", "5"], ["3", "5", "3"])
    set_gpu_count(0)
    with pytest.raises(InputError, match="no GPU"):
        list_assigned_gpus(None)


def test_cpu_workers_have_one_thread_each(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    workers = build_worker_environments(None, "cpu", "python")
    assert 1 <= len(workers) <= psutil.cpu_count()
    assert {worker["OMP_NUM_THREADS"] for worker in workers} == {"1"}
