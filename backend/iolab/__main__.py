from iolab.cli.main import main

main()
