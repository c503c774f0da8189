"""From predictions to counts, trends and a page on what people like and dislike."""
