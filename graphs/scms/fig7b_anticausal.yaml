# Figure 7b: an anti-causal user. The learner sees the block x; of its three parts the environment leaves one alone.
# The conditional independence holds for that core, and the marginal one does not. The numbers are ours.
nodes:
  c: latent
edges:
  - e <- c -> y
  - e -> x_noise, x_both
  - y -> x_both, x_core
blocks:
  x: [x_core, x_both, x_noise]
environments: {train: [e1, e2], test: [e3]}
mechanisms:
  c: 0.5
  e: {table: {0: [0.55, 0.15, 0.3], 1: [0.15, 0.55, 0.3]}}
  y: {table: {0: 0.25, 1: 0.75}}
  x_core: {table: {0: 0.2, 1: 0.8}}
  x_both:                                           # agrees with y in training, and disagrees at test
    given: [e, y]
    table:
      e1: {0: 0.05, 1: 0.95}
      e2: {0: 0.2, 1: 0.8}
      e3: {0: 0.9, 1: 0.1}
  x_noise: {table: {e1: 0.2, e2: 0.8, e3: 0.5}}
