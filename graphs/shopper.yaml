# Start here. A shopper judges a vintage coat by its photo, its price and the platform's match score.
# She knows that where it was made matters, but cannot see it.
name: shopper                      # default: the file's stem
nodes:                             # only those that need more than the defaults
  e: {columns: [year]}             # a node called e is the environment: what shifts
  y: {columns: [bought]}           # a node called y is the label: the choice to predict
  x: {columns: ["photo_*", price]} # any other name is a feature; columns are names or glob patterns
  r: {columns: [match_score]}
  x_bar: {columns: [made_in]}      # x_bar is unseen: perhaps logged, but hidden from the user
edges:
  - e -> x                         # the year moves the items on offer,
  - e -> r                         # and the recommender too
  - y -> x -> r                    # a chain is several edges
  - y -> r
  - e -> x_bar -> y                # her beliefs about x_bar depend on the year
