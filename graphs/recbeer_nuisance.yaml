# RecBeer (section 5.1) for someone who knows only that a style's tie to the choice will not last. It needs no years.
nodes:
  style: nuisance
  x: {columns: ["item_*", "user_*"]}
  r: {columns: ["review_*"]}
edges:
  - style <-> y     # the fashion
  - style -> x, r   # a style has its own beers, drinkers and reviews
  - y -> x, r       # the verdict shows in the review
