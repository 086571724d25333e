# Each `graph` is a graph file's content; `expected` is its objective (see docs/objectives.md).
# `drop` lists names only. Figure graphs are reconstructed from the paper's text.
- name: fig1 causal e<->y
  graph:
    edges: [e -> x, e -> r, x -> y, r -> y, e <-> y]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: []
- name: fig1 anticausal e<->y
  graph:
    edges: [e -> x, e -> r, y -> x, y -> r, e <-> y]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: [y]
- name: fig1 causal e<->y x->r
  graph:
    edges: [e -> x, e -> r, x -> y, x -> r, r -> y, e <-> y]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: []
- name: fig1 anticausal e<->y x->r
  graph:
    edges: [e -> x, e -> r, y -> x, y -> r, x -> r, e <-> y]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: [y]
- name: fig1 causal e<->y r->x
  graph:
    edges: [e -> x, e -> r, x -> y, r -> y, r -> x, e <-> y]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: []
- name: fig1 causal e->y
  graph:
    edges: [e -> x, e -> r, e -> y, x -> y, r -> y]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: []
- name: fig1 anticausal e->y
  graph:
    edges: [e -> x, e -> r, e -> y, y -> x, y -> r]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: [y]
- name: fig1 causal e->y x->r
  graph:
    edges: [e -> x, e -> r, e -> y, x -> y, x -> r, r -> y]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: []
- name: fig1 anticausal e->y x->r
  graph:
    edges: [e -> x, e -> r, e -> y, y -> x, y -> r, x -> r]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: [y]
- name: fig1 anticausal e->y r->x
  graph:
    edges: [e -> x, e -> r, e -> y, y -> x, y -> r, r -> x]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: [y]
- name: fig1 anticausal selection
  graph:
    nodes:
      s: {role: selection}
    edges: [e -> x, e -> r, e -> s, y -> x, y -> r, y -> s]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: [y]
- name: fig1 anticausal no link
  graph:
    edges: [e -> x, e -> r, y -> x, y -> r]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: [y]
- name: fig1 causal selection
  graph:
    nodes:
      s: {role: selection}
    edges: [e -> x, e -> r, e -> s, y -> s, x -> y, r -> y]
  expected:
    status: none_needed
    invariance: null
    keep: [r, x]
    penalize: []
    drop: []
    drifts: true
- name: fig1 causal all atomic
  graph:
    nodes:
      r: {atomic: true}
      x: {atomic: true}
    edges: [e -> x, e -> r, x -> y, r -> y, e <-> y]
  expected:
    status: none_needed
    invariance: marginal
    keep: [r, x]
    cut: [r, x]
    drop: []
- name: fig1 causal + user u
  graph:
    edges: [e -> x, e -> r, x -> y, r -> y, u -> y, e <-> y]
  expected:
    status: enforce
    invariance: marginal
    keep: [u]
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r, x]
      given: []
- name: fig2 beliefs
  graph:
    nodes:
      h: {role: unseen}
    edges: [e -> x, e -> r, e -> h, x -> y, r -> y, h -> y]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [r, x]
    drop: [h]
    constraints:
    - features: [r, x]
      given: []
- name: fig2 via value node
  graph:
    nodes:
      h: {role: unseen}
      v: {role: latent}
    edges: [e -> x, e -> r, e -> h, x -> v, v -> y, r -> v, h -> v]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [r, x]
    drop: [h]
    constraints:
    - features: [r, x]
      given: []
- name: fig2 model A
  graph:
    edges: [e -> x, e -> r, x -> y, r -> y]
  expected:
    status: none_needed
    invariance: null
    keep: [r, x]
    penalize: []
    drop: []
    constraints: []
- name: fig2 model B
  graph:
    edges: [e -> x, e -> r, e -> h, x -> y, r -> y, h -> y]
  expected:
    status: none_needed
    invariance: null
    keep: [h, r, x]
    penalize: []
    drop: []
    constraints: []
- name: fig7a parts e<->y
  graph:
    nodes:
      xb: {atomic: true}
      xe: {atomic: true}
      xy: {atomic: true}
    edges: [e -> xy, e -> xb, xb -> y, xe -> y, e <-> y]
  expected:
    status: none_needed
    invariance: marginal
    keep: [xe]
    penalize: []
    drop: [xb, xy]
    constraints: []
- name: fig7b parts e<->y
  graph:
    nodes:
      xb: {atomic: true}
      xe: {atomic: true}
      xy: {atomic: true}
    edges: [e -> xy, e -> xb, y -> xb, y -> xe, e <-> y]
  expected:
    status: none_needed
    invariance: conditional
    keep: [xe]
    penalize: []
    drop: [xb, xy]
    constraints: []
- name: fig7a bundle e<->y
  graph:
    nodes:
      xb: {role: latent, atomic: true}
      xe: {role: latent, atomic: true}
      xy: {role: latent, atomic: true}
    edges: [e -> xy, e -> xb, xy -> x, xb -> y, xb -> x, xe -> y, xe -> x, e <-> y]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: []
- name: fig7b bundle e<->y
  graph:
    nodes:
      xb: {role: latent, atomic: true}
      xe: {role: latent, atomic: true}
      xy: {role: latent, atomic: true}
    edges: [e -> xy, e -> xb, y -> xb, y -> xe, xy -> x, xb -> x, xe -> x, e <-> y]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: [y]
- name: fig7a parts e->y
  graph:
    nodes:
      xb: {atomic: true}
      xe: {atomic: true}
      xy: {atomic: true}
    edges: [e -> xy, e -> xb, e -> y, xb -> y, xe -> y]
  expected:
    status: none_needed
    invariance: marginal
    keep: [xe]
    penalize: []
    drop: [xb, xy]
    constraints: []
- name: fig7b bundle e->y
  graph:
    nodes:
      xb: {role: latent, atomic: true}
      xe: {role: latent, atomic: true}
      xy: {role: latent, atomic: true}
    edges: [e -> xy, e -> xb, e -> y, y -> xb, y -> xe, xy -> x, xb -> x, xe -> x]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: [y]
- name: fig8 r->xsp e<->y
  graph:
    nodes:
      r: {atomic: true}
      xac: {atomic: true}
      xsp: {atomic: true}
    edges: [e -> xsp, y -> xac, y -> r, y -> xsp, r -> xsp, e <-> y]
  expected:
    status: none_needed
    invariance: conditional
    keep: [r, xac]
    penalize: []
    drop: [xsp]
    constraints: []
- name: fig8 xsp->r e<->y
  graph:
    nodes:
      r: {atomic: true}
      xac: {atomic: true}
      xsp: {atomic: true}
    edges: [e -> xsp, y -> xac, y -> r, y -> xsp, xsp -> r, e <-> y]
  expected:
    status: none_needed
    invariance: conditional
    keep: [xac]
    penalize: []
    drop: [r, xsp]
    constraints: []
- name: fig8 r->xsp e->s y->s
  graph:
    nodes:
      r: {atomic: true}
      s: {role: selection}
      xac: {atomic: true}
      xsp: {atomic: true}
    edges: [e -> xsp, e -> s, y -> xac, y -> r, y -> xsp, y -> s, r -> xsp]
  expected:
    status: none_needed
    invariance: conditional
    keep: [r, xac]
    penalize: []
    drop: [xsp]
    constraints: []
- name: fig8 xsp->r e->s y->s
  graph:
    nodes:
      r: {atomic: true}
      s: {role: selection}
      xac: {atomic: true}
      xsp: {atomic: true}
    edges: [e -> xsp, e -> s, y -> xac, y -> r, y -> xsp, y -> s, xsp -> r]
  expected:
    status: none_needed
    invariance: conditional
    keep: [xac]
    penalize: []
    drop: [r, xsp]
    constraints: []
- name: fig8 r->xsp composite
  graph:
    edges: [e -> xsp, y -> xac, y -> r, y -> xsp, r -> xsp, e <-> y]
  expected:
    status: enforce
    invariance: conditional
    keep: [r, xac]
    penalize: [xsp]
    drop: []
    constraints:
    - features: [xsp]
      given: [y]
- name: fig8 xsp->r composite
  graph:
    edges: [e -> xsp, y -> xac, y -> r, y -> xsp, xsp -> r, e <-> y]
  expected:
    status: enforce
    invariance: conditional
    keep: [xac]
    penalize: [r, xsp]
    drop: []
    constraints:
    - features: [r, xsp]
      given: [y]
- name: footnote 4 composite
  graph:
    nodes:
      v: {role: latent}
    edges: [e -> v, e -> x, v -> y, v -> x]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: []
- name: veitch 3.2(3)
  graph:
    nodes:
      s: {role: selection}
      xe: {role: latent, atomic: true}
      xy: {role: latent, atomic: true}
    edges: [e -> xy, e -> s, y -> s, xy -> x, xe -> y, xe -> x]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: [y]
- name: veitch not pure
  graph:
    nodes:
      s: {role: selection}
      xb: {role: latent, atomic: true}
      xe: {role: latent, atomic: true}
      xy: {role: latent, atomic: true}
    edges: [e -> xy, e -> xb, e -> s, y -> s, xy -> x, xb -> y, xb -> x, xe -> y, xe -> x]
  expected:
    status: none_valid
    invariance: null
    keep: []
    penalize: [x]
    drop: []
    constraints: []
- name: footnote 4
  graph:
    nodes:
      v: {role: latent, atomic: true}
    edges: [e -> v, e -> x, v -> y, v -> x]
  expected:
    status: no_signal
    invariance: null
    keep: []
    penalize: []
    drop: [x]
    constraints: []
- name: recbeer as sampled
  graph:
    nodes:
      s: {role: selection}
    edges: [e -> s, y -> s, x -> y, t -> s]
  expected:
    status: none_needed
    invariance: conditional
    keep: [x]
    penalize: []
    drop: [t]
    constraints: []
- name: recfashion
  graph:
    nodes:
      c: {role: latent, atomic: true}
      g: {role: latent, atomic: true}
    edges: [e -> c, y -> c, g -> y, g -> x, c -> x]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: [y]
- name: mixed
  graph:
    edges: [e -> x, e -> r, y -> r, x -> y, e <-> y]
  expected:
    status: enforce
    invariance: null
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [x]
      given: []
    - features: [r]
      given: [y]
- name: u picks e
  graph:
    edges: [e -> x, u -> e, u -> x, x -> y, e <-> y]
  expected:
    status: enforce
    invariance: null
    keep: [u]
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: [u]
- name: cacm independent
  graph:
    nodes:
      xc: {role: latent}
    edges: [e -> x, xc -> y, xc -> x]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: [y]
- name: cacm confounded
  graph:
    nodes:
      xc: {role: latent}
    edges: [e -> x, xc -> y, xc -> x, e <-> y]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: []
- name: makar
  graph:
    nodes:
      xs: {role: latent}
    edges: [e -> x, y -> xs, xs -> x, e <-> y]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [x]
    drop: []
    constraints:
    - features: [x]
      given: [y]
- name: magliacane
  graph:
    nodes:
      a: {atomic: true}
      b: {atomic: true}
    edges: [e -> a, e -> b, y -> b, a -> y]
  expected:
    status: none_needed
    invariance: null
    keep: [a]
    penalize: []
    drop: [b]
    constraints: []
- name: pfister
  graph:
    nodes:
      a: {atomic: true}
      b: {atomic: true}
      c: {atomic: true}
      d: {atomic: true}
      f: {atomic: true}
    edges: [e -> a, e -> d, e -> c, y -> b, y -> c, a -> y, d -> b, c -> f]
  expected:
    status: none_needed
    invariance: null
    keep: [a, b, d]
    penalize: []
    drop: [c, f]
    constraints: []
- name: surgery
  graph:
    nodes:
      a: {atomic: true}
      c: {atomic: true}
    edges: [e -> a, y -> c, a -> c, y <-> a]
  expected:
    status: none_needed
    stable: true
    keep: [a, c]
    cut: [a]
    drop: []
- name: an irrelevant feature must not cost the signal
  graph:
    nodes:
      scanner: {role: latent}
    edges: [e -> scanner, y -> xray, scanner -> xray, scanner -> dose]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [dose, xray]
    drop: []
    constraints:
    - features: [dose, xray]
      given: [y]
- name: two readers of one unseen node
  graph:
    nodes:
      a: {role: latent}
      b: {role: latent}
      h: {role: unseen}
    edges: [e -> h, h -> a, h -> b, a -> y, a -> p, b -> y, b -> q]
  expected:
    status: enforce
    invariance: marginal
    keep: []
    penalize: [p, q]
    drop: [h]
    constraints:
    - features: [p, q]
      given: []
- name: the separator holds the label
  graph:
    edges: [e -> xray, y -> xray, age -> e, age -> y, age -> xray]
  expected:
    status: enforce
    invariance: null
    keep: [age]
    penalize: [xray]
    drop: []
    constraints:
    - features: [xray]
      given: [age, y]
- name: an unseen node stays in the graph
  graph:
    nodes:
      h: {role: unseen}
    edges: [e -> h, y -> x, h -> x, e <-> y]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [x]
    drop: [h]
    constraints:
    - features: [x]
      given: [y]
- name: a dropped feature is still context
  graph:
    edges: [e -> price, y -> rating, region -> e, region -> price, price -> rating, e <-> y]
  expected:
    status: enforce
    invariance: null
    keep: []
    penalize: [price, rating]
    drop: [region]
    constraints:
    - features: [price, rating]
      given: [region, y]
- name: one culprit, one valid remainder
  graph:
    edges: [e -> age, y -> symptom, age -> y, age -> symptom, e <-> y]
  expected:
    status: none_valid
    invariance: null
    keep: []
    penalize: [age, symptom]
    drop: []
    constraints:
    - features: [age]
      given: []
- name: personalized score
  graph:
    edges: [e -> x, e -> r, y -> x, y -> r, u -> y, u -> r, e <-> y]
  expected:
    status: enforce
    invariance: null
    keep: [u]
    penalize: [r, x]
    drop: []
    constraints:
    - features: [r]
      given: [u, y]
    - features: [x]
      given: [y]
- name: logged only when recommended
  graph:
    nodes:
      s: {role: selection}
    edges: [e -> x, e -> r, y -> x, y -> r, r -> s]
  expected:
    status: none_valid
    invariance: null
    keep: []
    penalize: [r, x]
    drop: []
    constraints:
    - features: [x]
      given: [y]
- name: shopper
  graph:
    nodes:
      x_bar: {role: unseen}
    edges: [e -> x, e -> r, e -> x_bar, y -> x, y -> r, x -> r, x_bar -> y]
  expected:
    status: enforce
    invariance: conditional
    keep: []
    penalize: [r, x]
    drop: [x_bar]
    constraints:
    - features: [r, x]
      given: [y]
