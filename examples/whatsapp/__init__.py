"""A backend that joins one WhatsApp Cloud API number to one team. Its manual is docs/whatsapp.md."""
