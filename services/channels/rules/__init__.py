"""What holds for every service, with no SQL, gRPC or HTTP in it."""
