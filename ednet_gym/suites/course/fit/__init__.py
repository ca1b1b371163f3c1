"""Fitting a Course to students' answers.

`fitter` runs it all. `histories` applies the Course's rules to the logs, `mixture` and `estimation`
fit the environment's students, `abilities` fits the tutor's model, and `validation` checks a fit on
held-out students.
"""
