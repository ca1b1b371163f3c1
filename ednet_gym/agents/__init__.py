"""Built-in agents, their shared tools, and loading an agent file."""
