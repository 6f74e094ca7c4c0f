"""Finding a granted drive, refusing one that may hold data, and preparing it for a job."""
