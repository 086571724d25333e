"""The paper's experiments and the benchmarks. Each runs as ``python -m experiments.NAME``, without its folder."""

from pathlib import Path

__path__ += [str(Path(__file__).parent / folder) for folder in ("paper", "benchmarks")]
