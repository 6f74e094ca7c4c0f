"""What crosses the wire between agent, server, importers and exports, defined once."""
