from fuzzyseg.cli import main

main()
