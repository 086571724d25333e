# RecBeer (section 5.1) as the paper models it: figure 1a's causal user, with the common cause named.
nodes:
  x: {columns: [style, "item_*", "user_*"]}
  r: {columns: ["review_*"]}
  taste: latent
edges:
  - taste -> e, y   # the styles that a user favours go with the year, and sway her choice
  - e -> x, r       # each year recommends more of some styles
  - x -> r          # the review is one of that item's
  - x, r -> y
