# Figure 8b: the believer of proposition 2, built from fig8a_skeptic.yaml by graphreg.scm.believer_from_skeptic.
# Pooled over training, the two have the same distribution; yet here the shift reaches r, so only x_ac is safe.
nodes:
  c: {role: latent}
edges:
  - c -> e
  - c -> y
  - e -> x_sp
  - x_sp -> r
  - y -> r
  - y -> x_ac
  - y -> x_sp
environments:
  train: [e1, e2]
  test: [e3]
mechanisms:
  c:
    table: 0.5
  e:
    values: [e1, e2, e3]
    given: [c]
    table: {0: [0.5, 0.2, 0.3], 1: [0.2, 0.5, 0.3]}
  y:
    given: [c]
    table: {0: 0.3, 1: 0.7}
  x_ac:
    given: [y]
    table: {0: 0.25, 1: 0.75}
  x_sp:
    given: [e, y]
    table:
      e1: {0: 0.062, 1: 0.938}
      e2: {0: 0.16, 1: 0.84}
      e3: {0: 0.84, 1: 0.16}
  r:
    given: [y, x_sp]
    table:
      0: {0: 0.103155146614028, 1: 0.559732664995823}
      1: {0: 0.475951184493898, 1: 0.900717043574186}
