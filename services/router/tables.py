"""What the features' tables share, and the two that belong to none: events and jobs."""

from sqlalchemy import MetaData

from ..runtime.events.tables import event_tables
from ..runtime.jobs import Jobs

metadata = MetaData()
events = event_tables(metadata, "router")
JOBS = Jobs(metadata, "router")
