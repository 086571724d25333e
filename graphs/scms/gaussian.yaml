# A continuous anti-causal model. Its figures are sampled, and come with standard errors.
nodes:
  c: latent
edges:
  - e <- c -> y
  - y -> x_core, x_sp
  - e -> x_sp
blocks:
  x: [x_core, x_sp]
environments: {train: [e1, e2], test: [e3]}
mechanisms:
  c: {linear: {noise: 1}}
  e: {threshold: {weights: {c: 1}, noise: 1, at: [-0.5, 0.8]}}
  y: {logistic: {weights: {c: 0.8}}}
  x_core: {linear: {weights: {y: 1.5}, noise: 1}}
  x_sp:
    linear:
      weights:
        y: {e1: 3, e2: 2, e3: -2}   # any number may differ by environment
      noise: 1
