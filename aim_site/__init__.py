"""The faces: settings, URLs, the `aim` command, the server and accounts."""
