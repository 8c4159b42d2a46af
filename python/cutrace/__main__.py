from cutrace._command import main

main()
