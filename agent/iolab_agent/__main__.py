from iolab_agent.cli.main import main

main()
