"""Test sets: writing one, checking it and adding to it."""

from adjudge.api.adding import add_cases as add_cases
