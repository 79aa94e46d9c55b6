"""Showing tables in time, and the models and predictions that rest on them."""
