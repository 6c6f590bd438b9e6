"""Posts events to the URLs that a workspace names. The webhooks that bring messages in are the channels service's."""
