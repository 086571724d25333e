# Figure 5: the anti-causal believer of the subclass experiment. Her r follows the spurious x_sp.
nodes:
  s: selection   # a row is logged only when s holds; that ties e to y
edges:
  - y -> x_ac, x_sp, r
  - e -> x_sp
  - x_sp -> r
  - e -> s <- y
