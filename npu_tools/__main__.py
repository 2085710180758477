from npu_tools._cli.main import main

main()
