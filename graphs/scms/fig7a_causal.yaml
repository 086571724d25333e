# Figure 7a: a causal user. The learner sees the block x; of its three parts the environment leaves one alone.
# The marginal independence holds for that core, and the conditional one does not. The numbers are ours.
nodes:
  c: latent
edges:
  - e <- c -> y
  - e -> x_noise, x_both
  - x_both, x_core -> y
blocks:
  x: [x_core, x_both, x_noise]
environments: {train: [e1, e2], test: [e3]}
mechanisms:
  c: 0.5
  e: {table: {0: [0.65, 0.05, 0.3], 1: [0.05, 0.65, 0.3]}}
  x_core: 0.5
  x_both: {table: {e1: 0.3, e2: 0.7, e3: 0.5}}
  x_noise: {table: {e1: 0.05, e2: 0.95, e3: 0.5}}   # a proxy for c in training, and a coin at test
  y:
    logistic:
      intercept: -3.25
      weights: {x_core: 2.5, x_both: 0.5, c: 3.5}
