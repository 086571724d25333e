"""The paper's experiments, in `paper`, and the measurements of graphreg itself, in `benchmarks`."""
