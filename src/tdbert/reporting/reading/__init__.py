"""From a file of predictions to the two tables, `reviews` and `opinions`, with notes on what was guessed on the way."""
