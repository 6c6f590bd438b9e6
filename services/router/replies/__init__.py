"""What becomes of an agent's words before they are stored, as plain code with no SQL or gRPC."""
