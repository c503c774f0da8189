"""Reading tables of any format, writing outputs atomically, and showing messages and progress."""
