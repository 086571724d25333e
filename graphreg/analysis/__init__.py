"""Questions about a graph or a model: propose, check, infer, evaluate, adapt and monitor."""
