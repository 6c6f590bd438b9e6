"""The CRM's rules, with no SQL and no gRPC."""
