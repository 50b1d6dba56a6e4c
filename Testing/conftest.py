import os

# Tests run in parallel processes, in which busy-waiting thread pools would compete for the CPU cores.
for variable_name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable_name, "1")
