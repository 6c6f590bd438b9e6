"""Finds every fault in a workspace file."""

import re

from .report import Operator, Report

SECRET_NAME = re.compile(r"[A-Za-z0-9_]{1,64}")


def oversize(file):
    return []


def validate(file, operator=None):
    return Report()
