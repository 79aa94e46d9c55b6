"""Effects: what the whole model says, less what it says when one thing is replaced."""
