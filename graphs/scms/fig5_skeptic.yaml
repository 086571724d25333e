# Figure 5: the anti-causal skeptic of the subclass experiment. His r is upstream of the shift, so he may keep it.
# The paper gives no tables; these meet the accuracies that it states.
nodes:
  s: selection
edges:
  - y -> x_ac, x_sp, r
  - e -> x_sp
  - r -> x_sp
  - e -> s <- y
environments: {train: [e1, e2], test: [e3]}   # equally likely, since e has no mechanism
mechanisms:
  y: 0.5                                # a single number is the probability of 1
  x_ac: {table: {0: 0.25, 1: 0.75}}     # agrees with y three times in four
  r: {table: {0: 0.15, 1: 0.85}}
  x_sp:                                 # agrees with y at 0.9 and 0.66 in training, and by chance at test
    given: [e, y, r]
    table:                              # the same row for either r
      e1: {0: 0.1, 1: 0.9}
      e2: {0: 0.34, 1: 0.66}
      e3: 0.5
  s:                                    # among logged rows, P(y = 1) is 0.6, 0.4 and 0.5
    given: [e, y]
    table:
      e1: {0: 0.4, 1: 0.6}
      e2: {0: 0.6, 1: 0.4}
      e3: 0.5
