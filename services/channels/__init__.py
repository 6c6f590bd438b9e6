"""The channels service: carries messages between WhatsApp, Chatwoot and the router."""
