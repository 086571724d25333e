"""graphreg beside plain training, in environments that neither saw."""
