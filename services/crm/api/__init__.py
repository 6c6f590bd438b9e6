"""The gRPC methods: each checks its request, and hands it on."""
