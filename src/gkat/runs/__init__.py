"""A run: preparing, fitting, tuning and scoring a model, and the folder that keeps it."""
