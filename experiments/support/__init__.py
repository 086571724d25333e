"""What the experiments and benchmarks draw on: data, peers and reporting. Nothing here is a command."""
