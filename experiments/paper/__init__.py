"""The experiments of Feder et al.: Table 1, figure 6, RecFashion and RecBeer."""
