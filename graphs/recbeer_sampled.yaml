# RecBeer (section 5.1) as the paper draws its rows: a choice is logged more often if it agrees with the year's fashion
# for the beer's type. No penalty is valid. But within one year and type, that only shifts the log-odds.
nodes:
  e: {columns: [year, type]}
  x: {columns: [style, "item_*", "user_*"]}
  r: {columns: ["review_*"]}
  s: selection
edges:
  - e -> x, r       # a type has its own beers, drinkers and reviews
  - x -> r
  - x, r -> y
  - e, y -> s
