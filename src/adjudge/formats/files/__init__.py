"""Finding, opening and replacing files, whatever they hold."""
