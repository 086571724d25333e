# Figure 1b: a causal believer, who holds that the recommendation follows from the item.
# She shares an objective with the skeptic, and still gets a model of her own.
edges:
  - e -> x, r   # a comma lists several nodes
  - x, r -> y
  - x -> r
  - e <-> y
