"""The paper's experiments and the benchmarks. Each runs as ``python -m experiments.NAME``."""
