"""One module per screen or family of dialogs."""
