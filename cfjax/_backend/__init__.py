"""The choice of device, the CPU kernels, and the mesh."""
