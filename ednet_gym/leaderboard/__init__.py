"""The leaderboards: submitting, verifying, retraining and ranking entries, and their pages."""
