# Figure 2: the boundedly rational user of equation 1, shopping for a vintage coat. She cannot see whether it is
# truly old (x_bar), so she averages its value over beliefs that depend on the shop. The numbers are ours.
# Try: graphreg verify fig2_user.yaml --graph ../fig2_model_a.yaml, and ../fig2_model_b.dot
edges:
  - e -> x_style, r, x_bar
  - x_cloth, x_style, r, x_bar -> y
blocks:
  x: [x_cloth, x_style]   # the learner sees one description, and must find the part that no shop changes
environments: {train: [boutique, market], test: [outlet]}
mechanisms:
  x_cloth: 0.5
  x_style: {table: {boutique: 0.85, market: 0.15, outlet: 0.85}}
  r: {table: {boutique: 0.85, market: 0.15, outlet: 0.85}}       # a stylized photo
  x_bar: {table: {boutique: 0.9, market: 0.1, outlet: 0.9}}      # the outlet's coats are old, but she doubts it
  y:
    choice:
      value:
        intercept: -2.6
        weights: {x_cloth: 2, x_style: 0.1, r: 0.1, x_bar: 3}
      beliefs:
        x_bar: {given: [e], table: {boutique: 0.9, market: 0.1, outlet: 0.4}}
      noise: 0.3
