"""RecBeer: section 5.1 and appendix B.1 of Feder et al., with causal users who choose beers from reviews."""
