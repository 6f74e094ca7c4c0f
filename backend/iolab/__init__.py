"""The iolab server and its command line."""
