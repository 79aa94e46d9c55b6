"""From a score to a decision: effects, intervals, the service and `--init`."""
