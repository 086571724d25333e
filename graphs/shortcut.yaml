# Is a post hateful? In the training posts, those that name a group of people mostly are, so a model learns to flag
# every mention. Whether a post names one is logged, and is no input.
nodes:
  y: {columns: [hateful]}
  names_group: nuisance
edges: [y -> text, names_group -> text, names_group <-> y]
kinds: {text: text}
