from cfjax.cli import main

main()
