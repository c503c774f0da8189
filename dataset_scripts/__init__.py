"""The built-in corpora: a `datasets` builder per format, and the table that says which files make which corpus."""
