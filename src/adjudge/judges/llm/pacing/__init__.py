"""Decides when each request may go: as fast as the endpoint allows, found out without flooding it."""
