"""From a webhook to the router: `server.py` stores it, `inbox.py` takes it up, `dispatch.py` passes it on."""
