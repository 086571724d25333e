# Section 5.2: an anti-causal shopper for clothes. He sees one picture: the gray item x in the colour r.
nodes:
  x: {columns: [image]}   # the tinted picture holds both, so the colour cannot be dropped as a column
edges:
  - y -> x    # the cut of the item, and its colour
  - e -> x    # how closely the colour follows the choice
  - e <-> y
