"""The RPC of `ExecutorService`."""
