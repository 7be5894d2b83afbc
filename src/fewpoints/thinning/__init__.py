"""The thinning algorithms, on plain arrays and a `KernelMatrix`."""
