"""Durable background work. Any replica may take any job, and a job may run twice, so its work is safe to repeat."""

from .runner import JobFailed, JobKind, Postponed, Runner
from .storage import Job, Jobs

__all__ = ["Job", "JobFailed", "JobKind", "Jobs", "Postponed", "Runner"]
