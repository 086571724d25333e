# A click log. The old ranker chose each item's position, and a higher position gets more clicks whatever is in it.
nodes:
  y: {columns: [clicked]}
  position: nuisance
edges: [item -> y, item -> position -> y]
kinds: {item: id}
