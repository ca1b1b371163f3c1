"""Monte Carlo, off-policy estimators, the scorecard and statistics."""
