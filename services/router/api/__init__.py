"""The RPCs of `RouterService`: each checks its request and hands it on."""
