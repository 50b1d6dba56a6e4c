"""Long-running tasks in a persistent child process: one for Slicer's panel, and one per core for a batch.

    in the parent:  jobs.py (the queue) -> process.py (start and stop)
    in the child:   serve.py (the loop) -> the task

Each job has a temporary directory, with the files named in protocol.py. Only its path is sent over the child's standard
input, and closing that input terminates the child. The parent polls, because an idle Slicer runs no Python threads.

A multiprocessing pool would import the caller's main module again, which fails in Slicer and reruns a script that
has no `__main__` guard. The whole pool also fails when one of its processes is killed.
"""
