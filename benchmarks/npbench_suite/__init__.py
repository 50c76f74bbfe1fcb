"""What `npbench.py` needs to run the kernels of an NPBench checkout."""
