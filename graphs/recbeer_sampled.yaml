# RecBeer (section 5.1) as the paper draws its rows. The users are causal, as in figure 1a, but the year is tied to
# the choice by selection and not by a common cause. That leaves no valid penalty, not even the marginal one.
nodes:
  style: {atomic: true}
  u: {columns: ["user_*"]}
  x: {columns: ["beer_*"]}
  r: {columns: ["review_*"]}
  s: selection
edges:
  - e -> style            # each year recommends more of the styles in fashion
  - style -> u, x, r      # a style has its own drinkers, beers and reviews
  - u, x, r -> y
  - e, style, y -> s      # and choices are logged so that they agree with the fashion
