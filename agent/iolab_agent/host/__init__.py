"""What this host is, as observed in /proc and /sys. Nothing here changes anything."""
