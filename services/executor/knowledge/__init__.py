"""Full-text search of a workspace's documents."""
