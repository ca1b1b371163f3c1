"""The model type, its storage, student types, solver, sampler and policies."""
