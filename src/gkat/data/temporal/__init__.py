"""Tables in time, and the rows that ask about their nodes as of a time."""
