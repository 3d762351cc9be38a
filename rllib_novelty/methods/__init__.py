"""Published exploration methods. Each is one file on the public names alone, and so an example to copy."""
