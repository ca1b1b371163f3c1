"""The Course, in which a tutor must get a student to pass every part before they leave."""
