"""Watch folders by looking at them. Notifications from the system can miss files; a look cannot."""
