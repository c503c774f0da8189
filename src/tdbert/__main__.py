"""`python -m tdbert` is the `tdbert` command."""

from tdbert_cli import main

main()
