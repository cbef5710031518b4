from adjudge.cli import main

main()
