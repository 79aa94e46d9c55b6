"""Predicting as of a date: generated fraud, Formula 1, college messages, and ten million events."""
