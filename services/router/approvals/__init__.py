"""Calls to tools that wait for a person's yes.

A turn's release adds one to its conversation's row. `DecideApproval` settles it under that row's lock, a job makes the
call, and a dated follow-up tells the contact.
"""
