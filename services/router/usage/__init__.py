"""What each workspace spends on models, and the limits that it is held to."""
