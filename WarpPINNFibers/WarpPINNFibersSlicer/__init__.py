"""The Slicer side of WarpPINNFibers. The analysis itself is WarpPINNFibersLib's.

    nodes -> temporary files -> `analyse` in a child process -> result directory -> nodes -> layout
           scene/inputs.py       worker/                                         scene/result.py   views/

logic.py coordinates these steps, and panel/ only calls the logic. The child process imports this package too, so this
file, worker/tasks.py and worker/serialization.py import neither slicer nor qt.
"""
