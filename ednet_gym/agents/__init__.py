"""The built-in agents, the functions that train d3rlpy's, and the loading of agents' files."""
