# A user whose own graph is wrong. The shop shows a badge (r) mostly on good items (x_bar), but by other rules in
# each season. This user thinks that badges fall at random, so learns nothing from one, and goes by the price (x).
# Give them the true `x_bar -> r` under `believes`, and the badge and the season both enter their choice.
# Try: graphreg draw cursed_user.yaml --view beliefs -o beliefs.svg
edges:
  - e, x_bar -> r
  - x, x_bar -> y
environments: {train: [spring, summer], test: [winter]}
mechanisms:
  x: 0.5
  x_bar: 0.5
  r:
    given: [e, x_bar]
    table:
      spring: {0: 0.1, 1: 0.9}
      summer: {0: 0.3, 1: 0.8}
      winter: {0: 0.8, 1: 0.2}
  y:
    choice:
      value: {intercept: -1.2, weights: {x: 0.5, x_bar: 2}}
      believes: [e -> r]
