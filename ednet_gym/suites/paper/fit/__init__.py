"""Fitting the paper's kind of model to students' steps.

`features` measures each step, `encoding` turns the measurements into states and counts, and
`estimators` turns the counts into a model, with the help of `pooled` and `feature_moves`. `fitter`
runs these for `build`. `validation` and `selection` compare models on held-out students.
"""
