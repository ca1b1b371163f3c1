"""Steps to a model: difficulty, features, estimators, validation and feature selection."""
