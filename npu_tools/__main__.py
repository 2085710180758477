from npu_tools._cli import main

main()
