"""The tables and their queries. Only a message that waits in the inbox holds personal data."""
