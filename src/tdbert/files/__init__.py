"""Bytes to rows and back: reading tables, writing outputs whole, and keeping users' text plain."""
