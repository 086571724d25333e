# Figure 7a: the parts of a causal user's features. The learner sees only their bundle, x.
nodes:
  # Nobody sees a latent node. An atomic node has no part that escapes a shift which reaches it.
  x_noise: {role: latent, atomic: true}   # moved by e, and nothing to y
  x_both: {role: latent, atomic: true}    # moved by e, and a cause of y
  x_core: {role: latent, atomic: true}    # left alone by e, and a cause of y
edges:
  - e -> x_noise, x_both
  - x_both, x_core -> y
  - x_noise, x_both, x_core -> x
  - e <-> y
