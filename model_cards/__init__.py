"""Model and dataset cards: the templates, and what fills them."""
