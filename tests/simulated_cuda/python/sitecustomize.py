"""With this folder on PYTHONPATH, every program runs on the simulated device."""

import simulated_cuda

simulated_cuda.run_on_device()
