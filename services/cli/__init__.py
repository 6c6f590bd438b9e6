"""The `repasse` command."""
