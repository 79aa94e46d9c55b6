"""Numbers, booleans and dates from text."""
