# Figure 2, left: the user knows that x_bar matters and cannot see it, so she averages over her beliefs about it.
# Those beliefs depend on the environment. In her data, e -> y takes the place of x_bar -> y.
nodes:
  x_bar: unseen   # short for {role: unseen}, which is also the default for this name
edges:
  - e -> x -> y
  - e -> r -> y
  - e -> x_bar -> y
