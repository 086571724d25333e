# Figure 8a: the skeptic of proposition 2. x_sp is a collider between e and r, so r is safe to keep.
nodes:
  c: latent             # a common cause with a name; e <-> y says the same
  x_ac: {atomic: true}  # each feature is one variable, with no core to rescue: a shifted one is dropped
  x_sp: {atomic: true}
  r: {atomic: true}
edges:
  - e <- c -> y
  - y -> x_ac, x_sp, r
  - e -> x_sp
  - r -> x_sp
