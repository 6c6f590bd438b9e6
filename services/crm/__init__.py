"""The CRM service: where the contact stands."""
