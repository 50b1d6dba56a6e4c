"""Long operations run in the library's child process, so that Slicer stays responsive and never loads torch.

slicer_worker.py starts that process and polls it from Slicer's event loop, tasks.py has the functions that it runs, and
serialization.py transfers their arguments and results.
"""
