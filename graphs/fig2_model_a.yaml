# Figure 2, model A: a mistaken graph for the user of fig2_beliefs. It leaves x_bar out,
# so x and r seem to block every path from e to y, and plain training seems safe.
edges: [e -> x -> y, e -> r -> y]
