"""The router's events, and the feed that joins them with the CRM's."""
