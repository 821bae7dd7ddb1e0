"""Importing a module adds its habits to HABITS."""

from tests.habits.habit import HABITS
from tests.habits.spiders import callbacks, classes, components, cookies, downloads, items, requests

__all__ = [
    "HABITS",
    "callbacks",
    "classes",
    "components",
    "cookies",
    "downloads",
    "items",
    "requests",
]
