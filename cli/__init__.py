"""The `stemweave` command."""
