"""The CRM's tables, and the statements on them."""
