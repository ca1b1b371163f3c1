"""Running agents over tasks and seeds, comparing them, and leaderboard entries."""
