"""Search of a workspace's documents, by their words and their meaning."""
