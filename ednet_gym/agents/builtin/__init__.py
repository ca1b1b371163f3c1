"""One file an agent, in the form that users write theirs."""
