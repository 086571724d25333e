# Figure 1a: a causal user. What she sees makes the item worth choosing, so the valid penalty is marginal.
# With the default names e (environment) and y (label), edges are all that a file needs.
edges:
  - e -> x      # the environment moves the item's features
  - e -> r      # and the recommendation
  - x -> y
  - r -> y
  - e <-> y     # <-> is a hidden common cause
