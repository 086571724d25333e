# Figure 8a: the skeptic of proposition 2. fig8b_believer.yaml has the same pooled distribution. The numbers are ours.
# Try: graphreg verify fig8a_skeptic.yaml fig8b_believer.yaml
nodes:
  c: latent
edges:
  - e <- c -> y
  - y -> x_ac, x_sp, r
  - e -> x_sp
  - r -> x_sp
environments: {train: [e1, e2], test: [e3]}
mechanisms:
  c: 0.5
  e: {table: {0: [0.5, 0.2, 0.3], 1: [0.2, 0.5, 0.3]}}
  y: {table: {0: 0.3, 1: 0.7}}
  x_ac: {table: {0: 0.25, 1: 0.75}}
  r: {table: {0: 0.15, 1: 0.85}}
  x_sp:
    given: [e, y, r]
    table:
      e1: {0: {0: 0.02, 1: 0.3}, 1: {0: 0.7, 1: 0.98}}
      e2: {0: {0: 0.1, 1: 0.5}, 1: {0: 0.5, 1: 0.9}}
      e3: {0: {0: 0.9, 1: 0.5}, 1: {0: 0.5, 1: 0.1}}
