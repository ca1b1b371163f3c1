"""One file an agent, each as a user would write it. Underscores become hyphens in names."""
