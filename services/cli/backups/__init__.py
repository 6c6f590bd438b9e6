"""Backups: every service's rows and files, in an archive that opens on either database."""
