"""What the features' tables share. Only a message that waits in the inbox holds personal data."""

from sqlalchemy import MetaData

metadata = MetaData()
