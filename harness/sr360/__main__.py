from sr360.cli import main

main()
