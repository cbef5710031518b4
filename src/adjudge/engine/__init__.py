"""Runs criteria over cases: scheduling, stored answers and the budget."""
